#include "reduce/integrate/background.hpp"

namespace harker {

HARKER_HOST_DEVICE Background fit_ringed_background(const std::int32_t* values, const float* shape, int count,
                                                    PixelNoise noise) {
  float mean = 0;
  float mean_shape = 0;
  for (int i = 0; i < count; ++i) mean += static_cast<float>(values[i]), mean_shape += shape[i];
  mean /= count, mean_shape /= count;
  const float least_variance = std::max(0.2F * noise.variance(mean), noise.gain / count);
  // The shape is in units of the smooth background, so the ring is expected to be about as strong as that.
  // The prior is weak, and only matters where the ring hardly touches the background's pixels.
  const float smooth = (mean - noise.pedestal) / (1 + mean_shape);
  const double prior_weight = 1 / (4.0 * smooth * smooth + least_variance);

  Background fit{noise.pedestal + smooth, smooth};
  for (int pass = 0; pass < 4; ++pass) {
    // The normal equations are (a b; b c) (flat; on_ring) = (p; q).
    double a = 1e-9, b = 0, c = prior_weight, p = 0, q = prior_weight * smooth;
    for (int i = 0; i < count; ++i) {
      const float expected = fit.flat + fit.on_ring * shape[i];
      const auto value = static_cast<float>(values[i]);
      if (pass > 0 && value >= noise.outlier_limit(expected)) continue;
      const double weight = 1 / std::max(noise.variance(expected), least_variance);
      const double shaped = weight * shape[i];
      a += weight, b += shaped, c += shaped * shape[i], p += weight * value, q += shaped * value;
    }
    const auto solved = [determinant = a * c - b * b](double value) {
      return static_cast<float>(value / determinant);
    };
    fit = {solved(c * p - b * q), solved(a * q - b * p), solved(c), solved(-b), solved(a)};
  }
  return fit;
}

}  // namespace harker
