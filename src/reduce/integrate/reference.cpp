#include "reduce/integrate/reference.hpp"

#include "base/units.hpp"

namespace harker {
namespace {

/// The mean frame of a reflection's counts moves in steps where frames are wider than the rocking curve.
/// Returns its expected value, counted as in BoxSums, and its slope by the true centre.
std::pair<double, double> expected_mean_frame(const Footprint& footprint) {
  const double centre = footprint.centre.z();
  const double sigma = footprint.sigma(2);
  const double home = std::floor(centre);
  if (sigma > 0.5) return {centre - home - 0.5, 1};
  double mean = 0;
  double slope = 0;
  for (int edge = -1; edge <= 2; ++edge) {
    const double distance = std::abs(home + edge - centre) / sigma;
    mean += (edge > 0 ? 0.5 : -0.5) * std::erfc(distance / std::numbers::sqrt2);
    slope += std::exp(-distance * distance / 2) / (sigma * std::sqrt(2 * pi));
  }
  return {mean, std::max(slope, 0.05)};
}

Spot centroid_of(const BoxSums& sums, const Matrix3& moments, const Footprint& footprint) {
  Spot spot{.centre = Vector3(sums.first.data()) / sums.counts, .counts = sums.counts};
  spot.spread = (moments.diagonal() / sums.counts - spot.centre.cwiseAbs2()).cwiseMax(0);
  spot.variance =
      spot.spread / sums.counts + sums.fit.noise / square(sums.counts) * Vector3(sums.leverage.data());
  constexpr double rocking_model_error = 0.02;
  const auto [expected, slope] = expected_mean_frame(footprint);
  spot.centre.z() = (spot.centre.z() - expected) / slope;
  spot.variance.z() = (spot.variance.z() + square(rocking_model_error)) / square(slope);
  spot.centre += footprint.centre.cast<double>();
  return spot;
}

}  // namespace

std::optional<Reference> reference_of(const BoxSums& sums, const Shoebox& box, const ReflectionModel& model) {
  const std::optional<Passage> passage = model.passage(box);
  if (!sums.fit.valid || !passage) return {};
  const Footprint& footprint = box.footprint;
  const auto [xx, xy, yy, xz, yz, zz] = sums.second;
  const Matrix3 moments{{xx, xy, xz}, {xy, yy, yz}, {xz, yz, zz}};
  // Very strong reflections count no more than strong ones. The weight must not depend on the summed counts.
  const double weight =
      1 / (sums.fit.fitted * (1 + 100 * sums.fit.fitted_variance / square(sums.fit.fitted)));
  ProfileEvidence evidence{footprint.zone, sums.counts, weight, blur_effects(model.optics, *passage),
                           moments};
  // Averaged over where the centre lies in its frame, this is the rocking curve's own variance at any frame
  // width.
  evidence.moments(2, 2) +=
      2 * (std::floor(footprint.centre.z()) + 0.5 - footprint.centre.z()) * sums.first[2];
  evidence.projections = ProfileEvidence::Terms(sums.projections.data());
  for (int i = 0; i < BoxSums::term_count; ++i)
    evidence.overlaps.col(i) = ProfileEvidence::Terms(sums.overlaps[i].data());
  return Reference{{centroid_of(sums, moments, footprint), box.key}, evidence};
}

}  // namespace harker
