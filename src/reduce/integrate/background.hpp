#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "compute/portable.hpp"

namespace harker {

/// How a pixel's value scatters: Poisson noise, amplified by a gain, above a pedestal.
struct PixelNoise {
  float gain = 1;
  float pedestal = 0;

  [[nodiscard]] HARKER_HOST_DEVICE float variance(float mean) const {
    return gain * std::max(mean - pedestal, 0.0F);
  }
  /// Noise alone reaches this less than once in 100,000 pixels.
  [[nodiscard]] HARKER_HOST_DEVICE float outlier_limit(float mean) const {
    return mean + 4.5F * std::sqrt(variance(mean)) + 4 * gain;
  }
};

/// A pixel's background is flat + on_ring * (the powder rings' shape there).
struct Background {
  float flat = 0;
  float on_ring = 0;
  // The covariance of those two.
  float flat_variance = 0;
  float covariance = 0;
  float on_ring_variance = 0;

  /// Of a weighted sum of the background, given the sums of the weights and of the weights times the shape.
  [[nodiscard]] HARKER_HOST_DEVICE float variance_of_sum(float weights, float shaped) const {
    return weights * weights * flat_variance + 2 * weights * shaped * covariance +
           shaped * shaped * on_ring_variance;
  }
};

/// Fits both terms by Poisson maximum likelihood, outliers aside. The ring's strength is free, since ice
/// varies around the ring and along the sweep.
HARKER_HOST_DEVICE Background fit_ringed_background(const std::int32_t* values, const float* shape, int count,
                                                    PixelNoise noise);

}  // namespace harker
