#include "reduce/symmetry/screw_axes.hpp"

#include <gtest/gtest.h>

#include <set>

#include "reduce/symmetry/settings.hpp"
#include "statistics/tncs.hpp"
#include "statistics/wilson.hpp"
#include "support/planted_data.hpp"

namespace harker::testing {
namespace {

using Names = std::set<std::string>;

Names plausible_groups(const MergedData& data) {
  std::vector<Setting> settings;
  for (const gemmi::SpaceGroup* group : groups_with_same_rotations(*data.group)) settings.push_back({group});
  std::vector<float> expected = expected_intensities(data, fit_wilson(data));
  allow_for_pseudo_translation(data, expected);
  Names names;
  for (const GroupEvidence& evidence : weigh_screw_axes(data, expected, settings))
    if (evidence.plausible) names.insert(evidence.setting.group->xhm());
  return names;
}

const gemmi::UnitCell orthorhombic{50, 57, 66, 90, 90, 90};

TEST(ScrewAxes, AbsencesLeaveOnlyWhatTheyCannotTellApart) {
  EXPECT_EQ(plausible_groups(PlantedCrystal{"P 21 2 21", orthorhombic}.merged(3)), Names{"P 21 2 21"});
  EXPECT_EQ(plausible_groups(PlantedCrystal{"I 2 2 2", orthorhombic}.merged(3)),
            (Names{"I 2 2 2", "I 21 21 21"}));
  EXPECT_EQ(plausible_groups(PlantedCrystal{"C 2", {60, 40, 50, 90, 100, 90}}.merged(3)), Names{"C 1 2 1"});
  EXPECT_EQ(plausible_groups(PlantedCrystal{"P 65", {40, 40, 120, 90, 90, 120}}.merged(3)),
            (Names{"P 61", "P 65"}));
}

TEST(ScrewAxes, AnAxisThatWasNotMeasuredStaysOpen) {
  MergedData data = PlantedCrystal{"P 21 21 21", orthorhombic}.merged(3);
  std::erase_if(data.reflections,
                [](const MergedReflection& each) { return each.hkl[0] == 0 && each.hkl[2] == 0; });
  EXPECT_EQ(plausible_groups(data), (Names{"P 21 21 21", "P 21 2 21"}));
}

TEST(ScrewAxes, ALittleSignalInAForbiddenReflectionDoesNotLoseTheAxis) {
  const PlantedCrystal crystal{"P 21 21 21", orthorhombic};
  MergedData data = crystal.merged(3);
  std::ranges::find(data.reflections, gemmi::Miller{0, 0, 5}, &MergedReflection::hkl)->intensity.mean.value =
      60;
  std::ranges::find(data.reflections, gemmi::Miller{0, 0, 9}, &MergedReflection::hkl)->intensity.mean.value =
      2000;
  EXPECT_EQ(plausible_groups(data), Names{"P 21 21 21"});
}

TEST(ScrewAxes, APseudoTranslationIsNotTakenForOne) {
  PlantedCrystal crystal{"P 21 21 2", orthorhombic};
  crystal.translations = {{0, 0, 0.5}};
  crystal.likeness = 0.97;
  EXPECT_TRUE(plausible_groups(crystal.merged(30)).contains("P 21 21 2"));
}

TEST(ScrewAxes, AnImposedGroupTurnsItsAxesToFitTheAbsences) {
  const MergedData data = PlantedCrystal{"P 2 21 21", orthorhombic}.merged(3);
  const ReducedLattice lattice = reduce_lattice(data.cell, *data.group);
  const std::vector<Setting> settings =
      settings_for(lattice, input_rotations(lattice), gemmi::get_spacegroup_by_name("P 21 21 2"));
  const GroupEvidence best =
      weigh_screw_axes(data, expected_intensities(data, fit_wilson(data)), settings).front();
  EXPECT_FALSE(best.contradicted);
  EXPECT_DOUBLE_EQ(cell_in_setting(data.cell, best.setting).c, orthorhombic.a);
}

}  // namespace
}  // namespace harker::testing
