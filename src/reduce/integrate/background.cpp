#include "reduce/integrate/background.hpp"

#include <Eigen/LU>
#include <numeric>

namespace harker {

Background fit_ringed_background(std::span<const std::int32_t> values, std::span<const float> shape,
                                 PixelNoise noise) {
  const auto count = static_cast<float>(values.size());
  const float mean = std::accumulate(values.begin(), values.end(), 0.0F) / count;
  const float least_variance = std::max(0.2F * noise.variance(mean), noise.gain / count);
  // The shape is in units of the smooth background, so the ring is expected to be about as strong as that.
  // The prior is weak, and only matters where the ring hardly touches the background's pixels.
  const float smooth =
      (mean - noise.pedestal) / (1 + std::accumulate(shape.begin(), shape.end(), 0.0F) / count);
  const double prior_weight = 1 / (4.0 * smooth * smooth + least_variance);

  Eigen::Vector2d terms(noise.pedestal + smooth, smooth);
  Eigen::Matrix2d covariance;
  for (int pass = 0; pass < 4; ++pass) {
    Eigen::Matrix2d normal = Eigen::Vector2d(1e-9, prior_weight).asDiagonal();
    Eigen::Vector2d right(0, prior_weight * smooth);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Eigen::Vector2d slopes(1, shape[i]);
      const auto expected = static_cast<float>(slopes.dot(terms));
      const auto value = static_cast<float>(values[i]);
      if (pass > 0 && value >= noise.outlier_limit(expected)) continue;
      const Eigen::Vector2d weighted = slopes / std::max(noise.variance(expected), least_variance);
      normal += weighted * slopes.transpose();
      right += weighted * value;
    }
    covariance = normal.inverse();
    terms = covariance * right;
  }
  const Eigen::Matrix2f c = covariance.cast<float>();
  return {static_cast<float>(terms[0]), static_cast<float>(terms[1]), c(0, 0), c(0, 1), c(1, 1)};
}

}  // namespace harker
