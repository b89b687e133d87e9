#include "reduce/scale/scale.hpp"

#include <gtest/gtest.h>

#include <random>

#include "base/units.hpp"
#include "reduce/merge/merge.hpp"
#include "reduce/scale/frame_checks.hpp"
#include "reduce/scale/gram.hpp"
#include "reduce/scale/surfaces.hpp"
#include "statistics/normal_equations.hpp"
#include "support/planted_data.hpp"

namespace harker::testing {
namespace {

ScaledData scale(const UnmergedData& data) {
  return scale_observations(group_equivalents(data, {data.group}));
}

MergedData merge(const ScaledData& scaled) {
  return merge_equivalents(scaled.grouped, scaled.anomalous_variance, 0);
}

double true_mean(const PlantedCrystal& crystal, const gemmi::Miller& hkl) {
  return (crystal.intensity(hkl) + crystal.intensity({-hkl[0], -hkl[1], -hkl[2]})) / 2;
}

struct Errors {
  double r = 0;
  double z_spread = 0;
  double weak_z_mean = 0;  ///< of the reflections below 2 sigma
};

/// Against the truth, after the overall scale and B factor that no program can know.
Errors errors_of(const MergedData& merged, const PlantedCrystal& crystal) {
  NormalEquations line(2);
  for (const auto& [hkl, intensity, amplitude, flag] : merged.reflections)
    if (const double truth = true_mean(crystal, hkl);
        truth > 5 * intensity.mean.sigma && intensity.mean.value > 0)
      line.add(std::array<Term, 2>{{{0, 1}, {1, merged.cell.calculate_1_d2(hkl)}}},
               std::log(intensity.mean.value / truth), square(truth / intensity.mean.sigma));
  const Eigen::VectorXd fit = line.solve();
  double differences = 0, total = 0, z2 = 0, weak_z = 0, weak = 0;
  for (const auto& [hkl, intensity, amplitude, flag] : merged.reflections) {
    const double truth =
        true_mean(crystal, hkl) * std::exp(fit[0] + fit[1] * merged.cell.calculate_1_d2(hkl));
    const double z = (intensity.mean.value - truth) / intensity.mean.sigma;
    differences += std::abs(intensity.mean.value - truth);
    total += truth;
    z2 += z * z;
    if (truth > 2 * intensity.mean.sigma) continue;
    weak_z += z;
    ++weak;
  }
  return {differences / total, std::sqrt(z2 / merged.reflections.size()), weak_z / weak};
}

PlantedSweep without_systematic_errors(PlantedSweep sweep) {
  sweep.scale_swing = sweep.decay = sweep.absorption = 0;
  return sweep;
}

TEST(Scale, ScaleDecayAbsorptionAndErrorsAreRecovered) {
  const PlantedSweep sweep;
  UnmergedData data = sweep.observe();
  for (Observation& observation : data.observations) observation.sigma /= 1.3F;
  const ScaledData scaled = scale(data);
  EXPECT_NEAR(*scaled.isa, 1 / sweep.proportional_error, 3);
  EXPECT_NEAR(*scaled.sigma_factor, 1.3, 0.05);
  EXPECT_NEAR(scaled.frames.back().b_factor - scaled.frames.front().b_factor, sweep.decay, 0.7);
  EXPECT_LT(scaled.outliers, 4);
  EXPECT_TRUE(scaled.faulty_frames.empty());

  const Errors errors = errors_of(merge(scaled), sweep.crystal);
  const UnmergedData ideal = without_systematic_errors(sweep).observe();
  EXPECT_LT(errors.r, 1.1 * errors_of(merge(scale(ideal)), sweep.crystal).r);
  EXPECT_NEAR(errors.z_spread, 1, 0.07);
}

TEST(Scale, AbsorptionIsCorrectedWithoutBatchHeaders) {
  PlantedSweep sweep;
  sweep.absorption = 0.5;
  UnmergedData data = sweep.observe();
  const double with_headers = *scale(data).isa;
  for (Batch& batch : data.batches) batch = {batch.number};
  EXPECT_NEAR(*scale(data).isa, with_headers, 1);
  for (Observation& observation : data.observations) observation.rotation_deg = NAN;
  EXPECT_LT(*scale(data).isa, with_headers - 5);
}

TEST(Scale, FewEquivalentsAreNotOverfitted) {
  PlantedSweep sweep = without_systematic_errors({{"P 1", {30, 35, 41, 95, 99, 103}}, 100});
  const GroupedData raw = group_equivalents(sweep.observe(), {sweep.crystal.space_group()});
  const Errors unscaled =
      errors_of(merge_equivalents(raw, std::vector<float>(raw.uniques.size()), 0), sweep.crystal);
  EXPECT_LT(errors_of(merge(scale_observations(raw)), sweep.crystal).r, 1.15 * unscaled.r);
}

TEST(Scale, WeightsDoNotPullWeakDataDown) {
  PlantedSweep sweep{{"P 4 2 2", {70, 70, 60, 90, 90, 90}, 2.5, 60, 50}};
  sweep.background = 4;
  const GroupedData raw =
      group_equivalents(without_systematic_errors(sweep).observe(), {sweep.crystal.space_group()});
  ASSERT_LT(
      errors_of(merge_equivalents(raw, std::vector<float>(raw.uniques.size()), 0), sweep.crystal).weak_z_mean,
      -0.5);
  const Errors errors = errors_of(merge(scale(sweep.observe())), sweep.crystal);
  EXPECT_NEAR(errors.weak_z_mean, 0, 0.12);
  EXPECT_NEAR(errors.z_spread, 1, 0.1);
}

TEST(Scale, ScalingItsOwnResultChangesLittle) {
  const PlantedSweep sweep;
  const ScaledData once = scale(sweep.observe()), twice = scale(once.grouped.data);
  const Errors first = errors_of(merge(once), sweep.crystal), second = errors_of(merge(twice), sweep.crystal);
  EXPECT_NEAR(second.r / first.r, 1, 0.03);
  EXPECT_NEAR(second.z_spread, first.z_spread, 0.05);
  EXPECT_NEAR(*twice.isa, *once.isa, 0.2 * *once.isa);
}

TEST(Outliers, ZingersGoAndBijvoetDifferencesStay) {
  PlantedSweep sweep;
  sweep.frames = 200;
  sweep.crystal.anomalous = 0.1;
  UnmergedData data = sweep.observe();
  std::size_t zingers = 0;
  for (std::size_t i = 0; i < data.observations.size(); i += 200, ++zingers)
    data.observations[i].intensity += 30 * data.observations[i].sigma + data.observations[i].intensity;
  const ScaledData scaled = scale(data);
  EXPECT_NEAR(scaled.outliers, zingers, 0.05 * zingers);
  EXPECT_NEAR(*scaled.isa, 1 / sweep.proportional_error, 4);
  EXPECT_NEAR(errors_of(merge(scaled), sweep.crystal).z_spread, 1, 0.15);
}

TEST(Outliers, WeakNeverOutvotesStrongBehindTheBeamStop) {
  PlantedSweep sweep = without_systematic_errors({});
  sweep.frames = 360;
  UnmergedData data = sweep.observe();
  const gemmi::GroupOps operations = data.group->operations();
  const auto is_target = [&](const gemmi::Miller& hkl) {
    return data.cell.calculate_d(hkl) > 16 && sweep.crystal.intensity(hkl) > 500;
  };
  std::map<gemmi::Miller, int> seen;
  for (Observation& observation : data.observations) {
    if (!is_target(observation.hkl) || seen[greatest_mate(observation.hkl, operations.sym_ops)]++ == 0)
      continue;
    observation.intensity *= 0.02F;
    observation.sigma *= 0.15F;
  }
  ASSERT_GT(seen.size(), 8);
  for (const MergedReflection& each : merge(scale(data)).reflections)
    if (is_target(each.hkl)) {
      EXPECT_NEAR(each.intensity.mean.value / sweep.crystal.intensity(each.hkl), 1, 0.15);
    }
}

TEST(FrameChecks, BlankFramesAreFoundWithoutSymmetry) {
  const PlantedSweep sweep;
  UnmergedData data = on_reduced_cell(sweep.observe());
  EXPECT_TRUE(find_blank_frames(data).empty());
  std::mt19937 random(1);
  for (Observation& observation : data.observations) {
    if (observation.batch < 50 || observation.batch > 53) continue;
    observation.sigma = observation.lp * std::sqrt(sweep.background);
    observation.intensity = std::normal_distribution<float>(0, observation.sigma)(random);
  }
  EXPECT_EQ(find_blank_frames(data), (std::vector{50, 51, 52, 53}));
}

TEST(FrameChecks, AFaultyFrameIsRejectedAndFlickerIsScaled) {
  const PlantedSweep sweep;
  UnmergedData data = sweep.observe();
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<float> flicker(sweep.frames);
  for (float& factor : flicker) factor = 1 + 0.04F * normal(random);
  for (Observation& observation : data.observations)
    observation.intensity *= observation.batch == 73 ? 1 + 0.4F * normal(random) : flicker[observation.batch];
  const ScaledData scaled = scale(data);
  EXPECT_EQ(scaled.faulty_frames, std::vector{73});
  EXPECT_NEAR(*scaled.isa, 1 / sweep.proportional_error, 5);
}

TEST(Surfaces, SphericalHarmonicsAreOrthonormal) {
  constexpr int points = 4000, order = 6;
  PointValues directions(points, 3);
  for (int i = 0; i < points; ++i) {
    const double z = 1 - (2 * i + 1.0) / points, turn = i * pi * (3 - std::sqrt(5.0));
    directions[0][i] = static_cast<float>(std::sqrt(1 - z * z) * std::cos(turn));
    directions[1][i] = static_cast<float>(std::sqrt(1 - z * z) * std::sin(turn));
    directions[2][i] = static_cast<float>(z);
  }
  const PointValues values = spherical_harmonics(directions, order);
  const Eigen::Map<const Eigen::ArrayXXf> terms(values[0], points, values.count());
  for (int i = 0; i < harmonic_count(order); ++i)
    for (int j = 0; j <= i; ++j)
      ASSERT_NEAR((terms.col(i) * terms.col(j)).mean(), i == j, 2e-3) << i << ' ' << j;
}

TEST(Surfaces, PolynomialsAreChebyshevs) {
  constexpr float x = 0.3F, y = -0.8F;
  PointValues point(1, 2);
  point.set_zero();
  point[0][0] = x;
  point[1][0] = y;
  const PointValues terms = plane_polynomials(point, 4);
  for (int n = 1, column = 0; n <= 4; ++n)
    for (int j = 0; j <= n; ++j, ++column)
      EXPECT_NEAR(terms[column][0], std::cos((n - j) * std::acos(x)) * std::cos(j * std::acos(y)), 1e-5)
          << column;
}

TEST(Gram, AgreesWithPlainSums) {
  constexpr int width = 3 * gram_padding, count = 37;
  const Eigen::ArrayXXf rows = Eigen::ArrayXXf::Random(width, count);
  std::vector<float> sums(width * width, 1);
  add_gram(rows.data(), count, width, sums.data());
  for (int i = 0; i < width; ++i)
    for (int j = 0; j <= i; ++j)
      ASSERT_NEAR(sums[i * width + j], 1 + (rows.row(i) * rows.row(j)).sum(), 1e-4);
}

}  // namespace
}  // namespace harker::testing
