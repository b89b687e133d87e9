#pragma once

#include <array>
#include <cmath>
#include <gemmi/unitcell.hpp>

namespace harker {

/// For a figure in a report: to so many decimals, and never minus zero.
inline double rounded(double value, int decimals = 4) {
  const double steps = std::pow(10, decimals);
  return std::round(value * steps) / steps + 0.0;
}

inline std::array<double, 6> rounded(const gemmi::UnitCell& cell) {
  return {rounded(cell.a),     rounded(cell.b),    rounded(cell.c),
          rounded(cell.alpha), rounded(cell.beta), rounded(cell.gamma)};
}

}  // namespace harker
