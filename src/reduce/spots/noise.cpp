#include "reduce/spots/noise.hpp"

#include <algorithm>
#include <span>

#include "base/units.hpp"

namespace harker {
namespace {

/// A patch is wider than a CCD's point spread, and two of them cover a band.
constexpr int patch_px = FrameReader::band_rows / 2;

/// What four patches that form a square tell, for one pixel.
struct Sample {
  float level = 0;
  float variance = 0;  ///< from the difference of the diagonals, in which any slope cancels
};

/// NaN if it has an invalid pixel.
double patch_sum(const Band& band, int left, int top) {
  const Eigen::Map<const Eigen::ArrayXXi> pixels(band.pixels, band.width, band.rows);
  const auto patch = pixels.block<patch_px, patch_px>(left, top);
  return patch.minCoeff() < 0 ? NAN : patch.cast<double>().sum();
}

std::vector<Sample> sample_frame(const FrameReader& reader, int number) {
  constexpr double count = 4 * patch_px * patch_px;
  std::vector<Sample> samples;
  reader.for_each_band(number, [&](const Band& band) {
    for (int x = 0; band.rows == 2 * patch_px && x + 2 * patch_px <= band.width; x += patch_px / 2) {
      const double falling = patch_sum(band, x, 0) + patch_sum(band, x + patch_px, patch_px);
      const double rising = patch_sum(band, x, patch_px) + patch_sum(band, x + patch_px, 0);
      if (!std::isnan(falling + rising))
        samples.push_back({static_cast<float>((falling + rising) / count),
                           static_cast<float>(square(falling - rising) / count)});
    }
  });
  return samples;
}

/// The level and variance of the samples that no spot disturbs.
Vector2 quiet_mean(std::span<Sample> samples) {
  constexpr double median_of_chi_squared = 0.4549;
  constexpr double clip = 9;              // three standard deviations
  constexpr double clipped_mean = 0.973;  // of chi squared
  const auto middle = samples.begin() + std::ssize(samples) / 2;
  std::ranges::nth_element(samples, middle, {}, &Sample::variance);
  Vector2 mean(middle->level, middle->variance / median_of_chi_squared);
  for (int pass = 0; pass < 3; ++pass) {
    Vector3 sums = Vector3::Zero();
    for (const Sample& sample : samples)
      if (sample.variance <= clip * mean.y())
        sums += Vector3(sample.level, sample.variance / clipped_mean, 1);
    mean = sums.hnormalized();
  }
  return mean;
}

}  // namespace

Detector with_measured_noise(const FrameReader& reader, const Sweep& sweep) {
  constexpr std::size_t groups = 20;
  constexpr std::size_t fewest_samples = 200;
  Detector detector = sweep.detector;
  std::vector<Sample> samples;
  for (int frame = 0; frame < sweep.frame_count() && samples.size() < fewest_samples; ++frame)
    if (sweep.present[frame]) samples = sample_frame(reader, sweep.first_number + frame);
  if (samples.size() < fewest_samples) return detector;

  // The brightest quarter is where the spots are.
  std::ranges::stable_sort(samples, {}, &Sample::level);
  const std::size_t size = samples.size() * 3 / 4 / groups;
  std::vector<Vector2> means;
  for (std::size_t i = 0; i < groups; ++i)
    means.push_back(quiet_mean(std::span(samples).subspan(i * size, size)));
  const Vector2 typical = means[groups / 2];
  if (!(typical.y() > 0) || typical.x() <= detector.pedestal) return detector;

  // A line through the groups. Its value at the header's pedestal is drawn towards zero, which decides the
  // matter if the background is much the same everywhere.
  const double precision = std::max(0.05, 2 / std::sqrt(static_cast<double>(size)));
  Eigen::Matrix2d normal = Vector2(0, 1 / square(0.3 * typical.y())).asDiagonal();
  Vector2 right = Vector2::Zero();
  for (const Vector2& mean : means) {
    const Vector2 terms(mean.x() - detector.pedestal, 1);
    const double weight = 1 / square(precision * (mean.y() + typical.y()) / 2);
    normal += weight * terms * terms.transpose();
    right += weight * mean.y() * terms;
  }
  const Vector2 line = normal.inverse() * right;
  // Even the darkest group has its noise.
  if (line[0] > 0)
    detector.pedestal =
        std::min(detector.pedestal - line[1] / line[0], means[0].x() - means[0].y() / line[0] / 2);
  Vector2 total = Vector2::Zero();
  for (const Vector2& mean : means) total += mean - Vector2(detector.pedestal, 0);
  detector.gain = total.y() / total.x();
  return detector;
}

}  // namespace harker
