#pragma once

// For .cu files alone: the functions of lane_math.hpp for one number at a time.

#include <cmath>

#include "base/units.hpp"
#include "compute/launch.hpp"
#include "solve/place/device_kernels.hpp"
#include "solve/scattering/bessel_series.hpp"

#define HARKER_LANE_FUNCTION HARKER_HOST_DEVICE inline

namespace harker::place::device {

using Floats = float;
using Mask = bool;

/// A complex number that a card loads at once.
struct alignas(8) Stored {
  float re;
  float im;
};

HARKER_LANE_FUNCTION float all(float value) { return value; }
HARKER_LANE_FUNCTION float choose(bool mask, float yes, float no) { return mask ? yes : no; }
HARKER_LANE_FUNCTION bool either(bool a, bool b) { return a || b; }
HARKER_LANE_FUNCTION float larger(float a, float b) { return a > b ? a : b; }
HARKER_LANE_FUNCTION float root(float x) { return std::sqrt(x); }
HARKER_LANE_FUNCTION float exponential(float x) { return std::exp(x); }
HARKER_LANE_FUNCTION float logarithm(float x) { return std::log(x); }
HARKER_LANE_FUNCTION float nearest_whole(float x) { return std::rint(x); }
HARKER_LANE_FUNCTION float whole_below(float x) { return std::floor(x); }
HARKER_LANE_FUNCTION float sign_of(float x) { return std::copysign(1.F, x); }

HARKER_LANE_FUNCTION int offsets_in(HalfGrid grid, float plane, float within) {
  return static_cast<int>(plane) * grid.stride_x + static_cast<int>(within);
}

HARKER_LANE_FUNCTION std::array<float, 4> load_neighbours(const float* row, int offset) {
  const Stored below = reinterpret_cast<const Stored*>(row + offset)[0];
  const Stored above = reinterpret_cast<const Stored*>(row + offset)[1];
  return {below.re, below.im, above.re, above.im};
}

#include "solve/place/lane_math.hpp"

HARKER_LANE_FUNCTION Triple point_of(Points points, std::size_t i) {
  return {points.x[i], points.y[i], points.z[i]};
}
HARKER_LANE_FUNCTION Pair pair_of(Stored value) { return {value.re, value.im}; }

/// Sums of floats in any order, as whole multiples of a unit. A sum may reach `headroom` times the largest
/// weight.
struct FixedPoint {
  FixedPoint(std::span<const float> weights, float headroom) {
    float largest = 1e-20F;
    for (const float weight : weights) largest = std::max(largest, std::abs(weight));
    per_unit = 0x1p31F / (headroom * largest);
  }

  float per_unit;

  HARKER_HOST_DEVICE void add(std::int32_t& sum, float value) const {
    atomic_add(sum, static_cast<std::int32_t>(nearest_whole(value * per_unit)));
  }
  [[nodiscard]] HARKER_HOST_DEVICE float value_of(std::int32_t sum) const {
    return static_cast<float>(sum) / per_unit;
  }
};

}  // namespace harker::place::device
