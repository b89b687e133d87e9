#include "statistics/wilson.hpp"

#include <gtest/gtest.h>

#include <gemmi/it92.hpp>

#include "base/units.hpp"
#include "statistics/falloff.hpp"
#include "statistics/french_wilson.hpp"
#include "statistics/tncs.hpp"
#include "statistics/twinning.hpp"
#include "support/planted_data.hpp"

namespace harker::testing {
namespace {

const PlantedCrystal monoclinic{"P 21", {50, 60, 70, 90, 105, 90}, 2.2};

std::vector<float> expected_of(const MergedData& data) {
  return expected_intensities(data, fit_wilson(data));
}

double worst_ratio(const WilsonModel& model, const PlantedCrystal& crystal, const MergedData& data,
                   double d_min) {
  double worst = 0;
  for (const MergedReflection& each : data.reflections)
    if (const double d = data.cell.calculate_d(each.hkl); d > d_min && d < 10)
      worst = std::max(worst,
                       std::abs(std::log(model.mean_intensity(each.hkl) / crystal.mean_intensity(each.hkl))));
  return std::exp(worst);
}

TEST(Wilson, AnisotropyIsRecoveredDespiteWildValues) {
  PlantedCrystal crystal = monoclinic;
  crystal.anisotropy = {12, -4, -8, 0, 5, 0};
  MergedData data = crystal.merged(10);
  data.reflections[5000].intensity.mean.value = -1e7;
  data.reflections[9000].intensity.mean.value = 1e8;
  const WilsonModel model = fit_wilson(data);
  EXPECT_LT(worst_ratio(model, crystal, data, 0), 1.2);
  EXPECT_NEAR(model.anisotropy.u11, 12, 1);
  EXPECT_NEAR(model.anisotropy.u13, 5, 1);
  EXPECT_NEAR(model.anisotropy.u12, 0, 1e-6);
  const std::array<PrincipalDirection, 3> directions = principal_directions(model);
  EXPECT_NEAR(directions[1].direction.y, 1, 1e-6);
  EXPECT_NEAR(directions[2].d_min, crystal.d_min * std::sqrt(1 + 13.2 / crystal.b_factor), 0.1);
}

TEST(Wilson, StaysPositiveAndSmallWhereThereIsOnlyNoise) {
  PlantedCrystal crystal = monoclinic;
  crystal.b_factor = 120;
  MergedData data = crystal.merged(10);
  const WilsonModel model = fit_wilson(data);
  EXPECT_LT(worst_ratio(model, crystal, data, 3.2), 1.3);
  data.reflections.back().intensity.mean.value = -500;
  add_amplitudes(data, expected_intensities(data, model));
  for (const MergedReflection& each : data.reflections) {
    ASSERT_GT(each.amplitude.mean.value, 0);
    ASSERT_TRUE(data.cell.calculate_d(each.hkl) > 2.4 || each.amplitude.mean.value < 2);
  }
}

TEST(Wilson, BFactorIsThatOfTheAtoms) {
  MergedData data = monoclinic.merged(1);
  for (MergedReflection& each : data.reflections)
    each.intensity.mean.value *=
        square(gemmi::IT92<double>::get(gemmi::El::N, 0).calculate_sf(data.cell.calculate_stol_sq(each.hkl)));
  EXPECT_NEAR(*wilson_b(fit_wilson(data)), monoclinic.b_factor, 2.5);
}

TEST(FrenchWilson, AgreesWithDirectIntegrationOfThePosterior) {
  constexpr double sigma = 7;
  for (const Centricity centricity : {Centricity::Acentric, Centricity::Centric}) {
    for (const double expected : {0.2, 5.0, 900.0}) {
      for (const double intensity : {-300.0, -20.0, 0.0, 4.0, 30.0, 170.0, 180.0, 2000.0}) {
        const bool centric = centricity == Centricity::Centric;
        const auto exponent = [&](double f) {
          return -square((f * f - intensity) / sigma) / 2 - f * f / expected / (centric ? 2 : 1);
        };
        double peak = -INFINITY, norm = 0, first = 0, second = 0;
        for (int i = 0; i < 25000; ++i) peak = std::max(peak, exponent(0.002 * i));
        for (int i = 0; i < 25000; ++i) {
          const double f = 0.002 * (i + 0.5), density = std::exp(exponent(f) - peak) * (centric ? 1 : f);
          norm += density;
          first += density * f;
          second += density * f * f;
        }
        const Measurement amplitude =
            french_wilson({static_cast<float>(intensity), sigma}, expected, centricity);
        EXPECT_NEAR(amplitude.value / (first / norm), 1, 0.003) << intensity << ' ' << expected;
        EXPECT_NEAR(amplitude.sigma / std::sqrt(second / norm - square(first / norm)), 1, 0.005)
            << intensity << ' ' << expected;
      }
    }
  }
}

TEST(Twinning, TheLawAndItsFractionAreFoundAndOnlyInATwin) {
  PlantedCrystal crystal{"P 43", {60, 60, 70, 90, 90, 90}, 2.2};
  crystal.anisotropy = {10, 10, -20, 0, 0, 0};
  const MergedData single = crystal.merged(20);
  const TwinAnalysis untwinned = *analyse_twinning(single, expected_of(single));
  EXPECT_FALSE(untwinned.twinned);
  EXPECT_NEAR(untwinned.mean_l, 0.5, 0.015);

  crystal.twin_fraction = 0.3;
  crystal.twin_law = gemmi::parse_triplet("y,x,-z");
  const MergedData twin = crystal.merged(20);
  const TwinAnalysis twinned = *analyse_twinning(twin, expected_of(twin));
  EXPECT_TRUE(twinned.twinned);
  ASSERT_TRUE(twinned.law);
  EXPECT_NEAR(twinned.law->fraction, 0.3, 0.03);
}

TEST(Twinning, NearSymmetryNeitherHidesATwinNorMakesOne) {
  PlantedCrystal crystal{"P 43", {70, 70, 80, 90, 90, 90}, 2.2};
  crystal.twin_law = gemmi::parse_triplet("y,x,-z");
  for (const double correlation : {0.8, 0.9}) {
    crystal.near_symmetry = correlation;
    for (const double fraction : {0.0, 0.2}) {
      crystal.twin_fraction = fraction;
      const MergedData data = crystal.merged(5);
      const TwinAnalysis analysis = *analyse_twinning(data, expected_of(data));
      EXPECT_EQ(analysis.twinned, fraction > 0) << correlation << ' ' << analysis.mean_l;
    }
  }
}

TEST(Twinning, AmplitudesThatArePulledToTheirPriorAreNotTakenForATwin) {
  PlantedCrystal crystal = monoclinic;
  crystal.b_factor = 90;
  MergedData data = crystal.merged(10);
  add_amplitudes(data, expected_of(data));
  for (MergedReflection& each : data.reflections) each.intensity = {};
  EXPECT_NEAR(analyse_twinning(data, expected_of(data))->mean_l, 0.5, 0.03);
}

TEST(PseudoTranslation, IsFoundWhereItWasPlantedAndNowhereElse) {
  MergedData data = monoclinic.merged(5);
  EXPECT_FALSE(find_pseudo_translation(data, expected_of(data)));
  for (MergedReflection& each : data.reflections)
    each.intensity.mean.value *= 1 + 0.8 * std::cos(2 * pi * (0.5 * each.hkl[0] + 0.25 * each.hkl[2]));
  const std::optional<PseudoTranslation> found = find_pseudo_translation(data, expected_of(data));
  ASSERT_TRUE(found);
  EXPECT_LT(data.cell.distance_sq(found->vector, gemmi::Fractional(0.5, 0, 0.25)), 1.5);
  EXPECT_NEAR(found->height, 0.4, 0.08);
}

TEST(PseudoTranslation, ItsFringesAreInTheExpectedIntensities) {
  const gemmi::Vec3 step(0.27, 0.04, 0.31);
  for (const std::vector<gemmi::Vec3>& translations :
       {std::vector<gemmi::Vec3>{{0, 0, 0.5}}, {{0.37, 0.5, 0.21}}, {{0.49, 0, 0.5}}, {step, step * 2}}) {
    PlantedCrystal crystal = monoclinic;
    crystal.translations = translations;
    const MergedData data = crystal.merged(5);
    std::vector<float> expected = expected_of(data);
    ASSERT_TRUE(allow_for_pseudo_translation(data, expected));
    double squares = 0;
    for (std::size_t i = 0; i < expected.size(); ++i)
      squares += square(std::log(expected[i] / crystal.mean_intensity(data.reflections[i].hkl)));
    EXPECT_LT(std::sqrt(squares / expected.size()), 0.1) << translations[0].x;
  }
}

TEST(PseudoTranslation, NeitherHidesATwinNorMakesOne) {
  PlantedCrystal crystal{"P 43", {60, 60, 70, 90, 90, 90}, 2.2};
  crystal.translations = {{0, 0, 0.27}};
  const MergedData single = crystal.merged(5);
  const TwinAnalysis untwinned = *analyse_twinning(single, expected_of(single));
  EXPECT_FALSE(untwinned.twinned);
  EXPECT_NEAR(untwinned.mean_l, 0.5, 0.015);
  crystal.twin_fraction = 0.25;
  crystal.twin_law = gemmi::parse_triplet("y,x,-z");
  const MergedData twin = crystal.merged(5);
  EXPECT_TRUE(analyse_twinning(twin, expected_of(twin))->twinned);
}

TEST(FrenchWilson, WeakClassesAndWeakDirectionsAreNotPulledUp) {
  PlantedCrystal crystal = monoclinic;
  crystal.translations = {{0, 0, 0.5}};
  crystal.anisotropy = {20, -10, -10, 0, 0, 0};
  MergedData data = crystal.merged(100);
  std::vector<float> expected = expected_of(data);
  allow_for_pseudo_translation(data, expected);
  add_amplitudes(data, expected);
  double estimated = 0, planted = 0;
  for (const MergedReflection& each : data.reflections) {
    if (crystal.mean_intensity(each.hkl) > 30) continue;
    estimated += each.amplitude.mean.value;
    planted += std::sqrt(crystal.intensity(each.hkl));
  }
  EXPECT_NEAR(estimated / planted, 1, 0.2);
}

}  // namespace
}  // namespace harker::testing
