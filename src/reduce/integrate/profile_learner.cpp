#include "reduce/integrate/profile_learner.hpp"

#include <Eigen/Cholesky>
#include <algorithm>

#include "base/units.hpp"
#include "compute/parallel.hpp"

namespace harker {
namespace {

Mixture plain_gaussian() {
  Mixture mixture = Mixture::Zero();
  mixture(1, 1) = 1;
  return mixture;
}

}  // namespace

ProfileModel rough_profile(std::span<const IndexedSpot> spots, const Sweep& sweep) {
  // A threshold hides a spot's flanks, which hold about half of its variance.
  constexpr double hidden_flanks = 2;
  const Diffractometer diffractometer(sweep);
  Vector3 spread = Vector3::Zero();
  double total_weight = 0;
  for (const IndexedSpot& each : spots) {
    const double weight = std::min(each.spot.counts, 200.0);
    const double zeta = diffractometer.zeta(diffractometer.ray_to(each.spot.centre.head<2>()));
    spread += weight * each.spot.spread.cwiseProduct(Vector3(1, 1, zeta * zeta));
    total_weight += weight;
  }
  spread *= hidden_flanks / total_weight;

  ProfileModel model{Eigen::Vector<double, BlurCount>::Zero()};
  const double pixel_mm = sweep.detector.panels.front().fast.norm();
  model.variances[SourceX] = model.variances[SourceY] = (spread.head<2>().mean() + 0.1) * square(pixel_mm);
  // Wide frames give a spread of sigma / sqrt(pi) rather than sigma^2.
  const double frames_squared = std::min(spread.z(), pi * square(spread.z()));
  model.variances[MosaicInPlane] = std::max(frames_squared * square(sweep.step), square(radians(0.02)));
  model.mixtures.fill(plain_gaussian());
  return model;
}

void ProfileLearner::Sums::operator+=(const Sums& other) {
  size.add(other.size, 1);
  for (int zone = 0; zone < zone_count; ++zone) shapes[zone].add(other.shapes[zone], 1);
}

void ProfileLearner::add_evidence(Sums& sums, const ProfileEvidence& evidence) const {
  Vector3 scale = model_.covariance(evidence.effects).diagonal();
  scale.z() += 0.1 * std::sqrt(scale.z());  // wide frames measure a narrow rocking curve poorly
  const Matrix3 excess = evidence.moments - evidence.counts * least_covariance();
  for (int i = 0; i < 3; ++i)
    for (int j = 0; j <= i; ++j) {
      const Eigen::Vector<double, BlurCount> terms =
          evidence.effects.row(i).cwiseProduct(evidence.effects.row(j));
      const double weight = evidence.weight * (i == j ? 1 : 2) / (scale[i] * scale[j]);
      sums.size.matrix.noalias() += (weight * evidence.counts * terms) * terms.transpose();
      sums.size.right += weight * excess(i, j) * terms;
    }
  ++sums.size.count;
  sums.shapes[evidence.zone].add({evidence.counts * evidence.overlaps, evidence.projections},
                                 evidence.weight);
  ++sums.shapes[evidence.zone].count;
}

void ProfileLearner::learn(std::span<const ProfileEvidence> evidence) {
  // Old evidence fades only as new comes in, so that blank frames or a sparse pattern lose nothing.
  constexpr double remembered_per_zone = 500;
  constexpr double fewest_reflections = 10;
  present_ = parallel_sum(evidence.size(), 128, Sums(),
                          [&](Sums& sums, std::size_t i) { add_evidence(sums, evidence[i]); });
  present_.size.add(past_.size, 1 / (1 + present_.size.count / (zone_count * remembered_per_zone)));
  for (int zone = 0; zone < zone_count; ++zone)
    present_.shapes[zone].add(past_.shapes[zone],
                              1 / (1 + present_.shapes[zone].count / remembered_per_zone));
  if (present_.size.count < fewest_reflections) return;
  solve_size();
  solve_shapes();
}

/// Non-negative least squares by coordinate descent. The causes of blur are nearly dependent, so their
/// variances are ill determined; the covariances that they add up to are not.
void ProfileLearner::solve_size() {
  const auto& [matrix, right, count] = present_.size;
  for (int sweep = 0; sweep < 300; ++sweep)
    for (int i = 0; i < BlurCount; ++i)
      if (matrix(i, i) > 0)
        model_.variances[i] = std::max(
            0.0, model_.variances[i] + (right[i] - matrix.col(i).dot(model_.variances)) / matrix(i, i));
}

/// Each zone leans on all of them together, and those on a plain Gaussian, by the worth of a few reflections.
void ProfileLearner::solve_shapes() {
  using Shape = Equations<rocking_count * width_count>;
  const auto solve = [](Shape equations, const ProfileEvidence::Terms& prior, const Shape& typical,
                        double worth) {
    auto stiffness = (typical.matrix * (worth / typical.count)).eval();
    stiffness.diagonal().array() += 0.01 * stiffness.diagonal().mean();
    equations.add({stiffness, stiffness * prior}, 1);
    return ProfileEvidence::Terms(equations.matrix.llt().solve(equations.right));
  };
  Shape all;
  for (const Shape& zone : present_.shapes) all.add(zone, 1);
  const ProfileEvidence::Terms overall = solve(all, plain_gaussian().reshaped().cast<double>(), all, 3);
  for (int zone = 0; zone < zone_count; ++zone) {
    const ProfileEvidence::Terms terms = solve(present_.shapes[zone], overall, all, 20);
    if (terms.allFinite()) model_.mixtures[zone].reshaped() = terms.cast<float>();
  }
}

}  // namespace harker
