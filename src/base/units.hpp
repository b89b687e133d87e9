#pragma once

#include <numbers>

namespace harker {

// Lengths are in A in the crystal and in mm on the detector. Angles are in radians unless a name says _deg.

inline constexpr double pi = std::numbers::pi;

constexpr double radians(double angle_deg) { return angle_deg * (pi / 180); }
constexpr double degrees(double angle) { return angle * (180 / pi); }

template <typename Real>
constexpr Real square(Real x) {
  return x * x;
}

}  // namespace harker
