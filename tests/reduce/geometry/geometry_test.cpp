#include <gtest/gtest.h>

#include <random>
#include <set>

#include "base/units.hpp"
#include "crystal/sensor.hpp"
#include "reduce/geometry/geometry_filter.hpp"

namespace harker {
namespace {

Sweep plain_sweep() {
  return {.wavelength = 1,
          .detector = flat_detector({2000, 2000}, {0.1, 0.1}, {1000, 1000}, 100),
          .step = radians(0.5),
          .present = std::vector<bool>(720, true)};
}

Lattice random_lattice(std::mt19937& random) {
  const auto vector = [&] {
    return Vector3::NullaryExpr([&] { return std::normal_distribution()(random); }).eval();
  };
  Lattice lattice{plain_sweep()};
  lattice.sweep.axis = (lattice.sweep.axis + 0.3 * vector()).normalized();
  lattice.sweep.start = 3 * vector().x();
  Matrix3 shear;
  shear << vector(), vector(), vector();
  lattice.reciprocal_basis = rotation_by(2 * vector()) * (Matrix3::Identity() + 0.12 * shear) *
                             Vector3(1 / 14.0, 1 / 20.0, 1 / 33.0).asDiagonal();
  return lattice;
}

std::vector<Prediction> predict(const Lattice& lattice, FrameSpan frames, double d_min,
                                EwaldThickness thickness = {}) {
  const ColumnWalk walk(lattice, frames, d_min, thickness);
  const Diffractometer diffractometer(lattice.sweep);
  std::vector<Prediction> all;
  for (std::size_t column = 0; column < walk.column_count(); ++column)
    walk.walk(diffractometer, column, [&](const Prediction& each) { all.push_back(each); });
  return all;
}

TEST(Diffractometer, APointSquareToBeamAndAxisDiffractsAtTheBraggAngle) {
  // Turning right-handedly about -x tips +y towards the source, and a ray that goes up lands on a lower row.
  const double theta = std::asin(0.25);
  const Diffractometer diffractometer(plain_sweep());
  const Passage passage = *diffractometer.passage({0, 0.5, 0}, Side::Entering, 0);
  EXPECT_TRUE(
      passage.centre.isApprox(Vector3(1000, 1000 - 1000 * std::tan(2 * theta), degrees(theta) / 0.5)));
  EXPECT_NEAR(diffractometer.lorentz(passage.ray), 1 / std::sin(2 * theta), 1e-12);
  EXPECT_NEAR(diffractometer.polarisation(passage.ray), 1, 1e-3);
  EXPECT_NEAR(diffractometer.polarisation(diffractometer.ray_to({0, 1000})), 0.5, 1e-3);
}

TEST(Diffractometer, ParallaxIsTheMeanDepthOfAbsorption) {
  Sweep sweep = plain_sweep();
  const Passage thin = *Diffractometer(sweep).passage({0, 0.5, 0}, Side::Entering, 0);
  sweep.detector.thickness_mm = 0.45;
  sweep.detector.attenuation_per_mm = attenuation_per_mm("Silicon", 1);
  EXPECT_NEAR(sweep.detector.attenuation_per_mm, 4.1, 0.25);  // NIST's tables at 12.4 keV
  double absorbed = 0;
  double path_sum = 0;
  for (int step = 0; step * 1e-5 < 0.45 / thin.ray.z(); ++step) {
    const double share =
        1e-5 * sweep.detector.attenuation_per_mm * std::exp(-sweep.detector.attenuation_per_mm * step * 1e-5);
    absorbed += share;
    path_sum += share * step * 1e-5;
  }
  const Diffractometer thick(sweep);
  const Passage passage = *thick.passage({0, 0.5, 0}, Side::Entering, 0);
  EXPECT_NEAR(thin.centre.y() - passage.centre.y(), path_sum / absorbed * thin.ray.y() / 0.1, 1e-3);
  EXPECT_NEAR(thick.efficiency(passage.ray, 0), absorbed, 1e-3);
  EXPECT_LT((thick.point_at(passage.centre) - Vector3(0, 0.5, 0)).norm(), 1e-5);
}

TEST(Diffractometer, TheResponseIsTheFiniteDifference) {
  std::mt19937 random(2);
  const Lattice lattice = random_lattice(random);
  const Diffractometer diffractometer(lattice.sweep);
  const Vector3 nudge(2e-8, -1e-8, 3e-8);
  const std::vector<Prediction> predictions = predict(lattice, {10, 14}, 2);
  ASSERT_GT(predictions.size(), 20);
  for (const auto& [key, passage] : predictions) {
    const Passage moved =
        *diffractometer.passage(lattice.reciprocal_basis * key.index() + nudge, key.side, 12);
    EXPECT_TRUE(
        (moved.centre - passage.centre)
            .isApprox(diffractometer.response(passage).by_point * diffractometer.rotation(passage) * nudge,
                      1e-3));
  }
}

TEST(Predict, ColumnWalkFindsEveryReflectionOfTheWholeBox) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 60; ++trial) {
    const Lattice lattice = random_lattice(random);
    const FrameSpan frames{trial, trial + 2 + trial % 40};
    std::set<ReflectionKey> found;
    for (const Prediction& each : predict(lattice, frames, 2.5)) ASSERT_TRUE(found.insert(each.key).second);

    const Diffractometer diffractometer(lattice.sweep);
    std::size_t expected = 0;
    for (int code = 0; code < 25 * 33 * 51; ++code)
      for (const Side side : {Side::Entering, Side::Leaving}) {
        const ReflectionKey key{{code % 25 - 12, code / 25 % 33 - 16, code / (25 * 33) - 25}, side};
        const Vector3 point = lattice.reciprocal_basis * key.index();
        const auto passage =
            point.norm() < 1 / 2.5 ? diffractometer.passage(point, side, frames.begin) : std::nullopt;
        if (!passage || !passage->on_panel || std::abs(diffractometer.zeta(passage->ray)) < least_zeta ||
            passage->centre.z() < frames.begin || passage->centre.z() > frames.end)
          continue;
        ++expected;
        ASSERT_TRUE(found.contains(key)) << trial;
      }
    EXPECT_LT(found.size(), 3 * expected / 2 + 10);
  }
}

TEST(GeometryFilter, RecoversDetectorAxisAndASlippingCrystalDespiteOutliers) {
  std::mt19937 random(3);
  const Lattice header = random_lattice(random);
  Lattice truth = header;
  truth.sweep.detector.set_beam_px({1001.5, 998.8});
  truth.sweep.detector.set_distance_mm(100.4);
  truth.sweep.axis = rotation_by({0, 0.002, -0.003}) * truth.sweep.axis;

  GeometryFilter filter(header);
  std::vector<Matrix3> bases;
  for (int block = 0; block < 18; ++block) {
    truth.reciprocal_basis = rotation_by(Vector3(1, 2, -1) * 1e-4) * truth.reciprocal_basis;
    bases.push_back(truth.reciprocal_basis);
    std::vector<IndexedSpot> spots;
    for (const auto& [key, passage] : predict(truth, {10 * block, 10 * block + 10}, 1.4)) {
      const Vector3 noise = Vector3::NullaryExpr([&] { return std::normal_distribution(0.0, 0.1)(random); });
      spots.push_back(
          {{passage.centre + noise + Vector3(spots.size() % 10 == 0 ? 4 : 0, 0, 0), Vector3::Constant(0.01)},
           key});
    }
    if (block > 0) filter.advance(radians(5));
    const GeometryFit fit = filter.refine(spots);
    EXPECT_FALSE(fit.explained[0]);
    EXPECT_LT(fit.typical_error.maxCoeff(), 0.14);
  }
  const std::vector<Lattice> lattices = filter.smoothed();
  EXPECT_LT((lattices[0].sweep.detector.beam_px() - Vector2(1001.5, 998.8)).norm(), 0.06);
  EXPECT_NEAR(lattices[0].sweep.detector.distance_mm(), 100.4, 0.03);
  EXPECT_LT((lattices[0].sweep.axis - truth.sweep.axis).norm(), 3e-4);
  for (const int block : {0, 9, 17})
    EXPECT_TRUE(lattices[block].reciprocal_basis.isApprox(bases[block], 5e-4)) << block;
}

}  // namespace
}  // namespace harker
