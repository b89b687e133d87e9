#include "reduce/symmetry/laue_group.hpp"

#include <gtest/gtest.h>

#include "crystal/equivalents.hpp"
#include "reduce/scale/scale.hpp"
#include "support/planted_data.hpp"

namespace harker::testing {
namespace {

struct Case {
  const char* group;
  gemmi::UnitCell cell;
  const char* without_screws;
};

Setting best_setting(const LaueAnalysis& analysis) {
  return conventional_setting(analysis.lattice, analysis.candidates[0].rotations);
}

TEST(LaueGroup, EveryClassIsFoundInUnscaledDataOnItsConventionalCell) {
  const std::vector<Case> cases{
      {"P 1", {30, 35, 41, 95, 99, 103}, "P 1"},
      {"P 21", {31, 44, 38, 90, 104, 90}, "P 1 2 1"},
      {"C 2", {70, 36, 41, 90, 101, 90}, "C 1 2 1"},
      {"P 21 21 21", {31, 40, 52, 90, 90, 90}, "P 2 2 2"},
      {"C 2 2 21", {41, 83, 37, 90, 90, 90}, "C 2 2 2"},
      {"I 2 2 2", {41, 50, 66, 90, 90, 90}, "I 2 2 2"},
      {"F 2 2 2", {45, 66, 81, 90, 90, 90}, "F 2 2 2"},
      {"P 41", {44, 44, 31, 90, 90, 90}, "P 4"},
      {"I 41 2 2", {41, 41, 90, 90, 90, 90}, "I 4 2 2"},
      {"P 32", {41, 41, 50, 90, 90, 120}, "P 3"},
      {"P 31 2 1", {41, 41, 50, 90, 90, 120}, "P 3 2 1"},
      {"P 31 1 2", {41, 41, 50, 90, 90, 120}, "P 3 1 2"},
      {"H 3", {75, 75, 40, 90, 90, 120}, "R 3:H"},
      {"H 3 2", {40, 40, 150, 90, 90, 120}, "R 3 2:H"},
      {"P 65", {41, 41, 50, 90, 90, 120}, "P 6"},
      {"P 61 2 2", {41, 41, 50, 90, 90, 120}, "P 6 2 2"},
      {"I 21 3", {55, 55, 55, 90, 90, 90}, "I 2 3"},
      {"F 4 3 2", {70, 70, 70, 90, 90, 90}, "F 4 3 2"},
      // Lattices of a higher symmetry than their crystals.
      {"P 21", {38, 44, 38, 90, 90, 90}, "P 1 2 1"},
      {"P 21 21 2", {40, 40, 40.01, 90, 90, 90}, "P 2 2 2"},
      {"P 1", {40, 40, 40, 90, 90, 90}, "P 1"},
  };
  for (const Case& each : cases) {
    SCOPED_TRACE(each.group);
    const UnmergedData data = on_reduced_cell(PlantedSweep{{each.group, each.cell, 3}}.observe());
    const LaueAnalysis analysis = analyse_laue_group(data);
    const Setting setting = best_setting(analysis);
    EXPECT_EQ(setting.group->xhm(), each.without_screws);
    EXPECT_GT(analysis.candidates[0].probability, 0.9);
    EXPECT_GT(setting.reindex.det_rot(), 0);
    EXPECT_TRUE(cell_in_setting(data.cell, setting).approx(each.cell, 0.01));
  }
}

TEST(LaueGroup, WeakDecayingDataAndNarrowWedgesKeepTheirSymmetry) {
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    PlantedSweep weak{{"P 43", {50, 50, 61, 90, 90, 90}, 3}};
    weak.crystal.seed = seed;
    PlantedSweep narrow = weak;
    weak.crystal.photons = 25;
    weak.decay = 30;
    narrow.frames = 12;
    for (const PlantedSweep& sweep : {weak, narrow})
      EXPECT_EQ(best_setting(analyse_laue_group(on_reduced_cell(sweep.observe()))).group->xhm(), "P 4")
          << seed;
  }
}

TEST(LaueGroup, SigmasThatAreTooLargeOrTooSmallDoNotShakeIt) {
  PlantedSweep sweep{{"P 41 21 2", {50, 50, 61, 90, 90, 90}, 3, 150}};
  for (const float factor : {0.5F, 1.7F}) {
    UnmergedData data = on_reduced_cell(sweep.observe());
    for (Observation& observation : data.observations) observation.sigma *= factor;
    const LaueAnalysis analysis = analyse_laue_group(data);
    EXPECT_EQ(best_setting(analysis).group->xhm(), "P 4 2 2");
    EXPECT_GT(analysis.candidates[0].probability, 0.95) << factor;
  }
}

TEST(LaueGroup, APartialTwinIsNotMergedInTheHigherGroup) {
  for (const double fraction : {0.2, 0.3, 0.38}) {
    PlantedSweep sweep{{"P 31 2 1", {55, 55, 61, 90, 90, 120}, 3}};
    sweep.crystal.twin_fraction = fraction;
    sweep.crystal.twin_law = gemmi::parse_triplet("-x,-y,z");
    const UnmergedData data = on_reduced_cell(sweep.observe());
    const ScaledData scaled =
        scale_observations(group_equivalents(data, best_setting(analyse_laue_group(data))));
    EXPECT_EQ(best_setting(analyse_laue_group(data, scaled.scales)).group->xhm(), "P 3 2 1") << fraction;
  }
}

TEST(LaueGroup, NearSymmetryIsNotTakenForSymmetry) {
  PlantedSweep sweep{{"P 41", {55, 55, 61, 90, 90, 90}, 3}};
  sweep.crystal.twin_law = gemmi::parse_triplet("y,x,-z");
  sweep.crystal.near_symmetry = 0.93;
  const UnmergedData data = on_reduced_cell(sweep.observe());
  const ScaledData scaled =
      scale_observations(group_equivalents(data, best_setting(analyse_laue_group(data))));
  EXPECT_EQ(best_setting(analyse_laue_group(data, scaled.scales)).group->xhm(), "P 4");
}

TEST(LaueGroup, AFilesOwnAxesAreKeptWhenItsSymmetryHolds) {
  for (const Case& each : {Case{"I 1 2 1", {41, 36, 60, 90, 97, 90}, "I 1 2 1"},
                           Case{"P 21 21 2", {52, 40, 31, 90, 90, 90}, "P 2 2 2"}}) {
    const Setting setting =
        best_setting(analyse_laue_group(PlantedSweep{{each.group, each.cell, 3}}.observe()));
    EXPECT_EQ(setting.group->xhm(), each.without_screws);
    EXPECT_EQ(setting.reindex, gemmi::Op::identity());
  }
}

}  // namespace
}  // namespace harker::testing
