#pragma once

#include <cmath>

namespace harker {

/// For a figure in a report: to so many decimals, and never minus zero.
inline double rounded(double value, int decimals = 4) {
  const double steps = std::pow(10, decimals);
  return std::round(value * steps) / steps + 0.0;
}

}  // namespace harker
