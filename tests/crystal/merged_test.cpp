#include "crystal/merged.hpp"

#include <gtest/gtest.h>

#include "crystal/equivalents.hpp"
#include "reduce/symmetry/screw_axes.hpp"
#include "support/planted_data.hpp"

namespace harker::testing {
namespace {

gemmi::Miller negated(const gemmi::Miller& hkl) { return {-hkl[0], -hkl[1], -hkl[2]}; }

TEST(InSetting, FriedelMatesKeepTheirSignAndReflectionsTheirFlags) {
  PlantedCrystal crystal{"P 41", {40, 40, 31, 90, 90, 90}, 4};
  crystal.anomalous = 0.2;
  MergedData data = crystal.merged(1);
  for (auto& [hkl, intensity, amplitude, flag] : data.reflections) {
    intensity.plus = {static_cast<float>(crystal.intensity(hkl)), 1};
    intensity.minus = {static_cast<float>(crystal.intensity(negated(hkl))), 1};
    flag = static_cast<int>(intensity.plus.value + intensity.minus.value);
  }
  const gemmi::Op other_way = gemmi::parse_triplet("y,x,-z");
  const MergedData moved = in_setting(data, {&gemmi::get_spacegroup_by_name("P 43"), other_way});
  ASSERT_EQ(moved.reflections.size(), data.reflections.size());
  EXPECT_TRUE(std::ranges::is_sorted(moved.reflections, {}, &MergedReflection::hkl));
  for (const auto& [hkl, intensity, amplitude, flag] : moved.reflections) {
    ASSERT_TRUE(gemmi::ReciprocalAsu(moved.group).is_in(hkl));
    ASSERT_FLOAT_EQ(intensity.plus.value, crystal.intensity(other_way.apply_to_hkl(hkl)));
    ASSERT_EQ(flag, static_cast<int>(intensity.plus.value + intensity.minus.value));
  }
  EXPECT_THROW(in_setting(data, {data.group, gemmi::parse_triplet("y,x,z")}), std::logic_error);
}

TEST(GatherInAsu, FriedelMatesOnSeparateRowsBecomeOnePair) {
  MergedData data{{30, 40, 50, 90, 90, 90},
                  &gemmi::get_spacegroup_by_name("P 2 2 2"),
                  0,
                  {{{-1, 2, 3}, {{80, 2}}}, {{-1, -2, 3}, {{100, 2}}}}};
  gather_in_asu(data);
  ASSERT_EQ(data.reflections.size(), 1);
  const FriedelSet& intensity = data.reflections[0].intensity;
  EXPECT_EQ(intensity.plus.value, 100);
  EXPECT_EQ(intensity.minus.value, 80);
  EXPECT_EQ(intensity.mean.value, 90);
}

TEST(GroupEquivalents, ReindexingLeavesEveryReflectionWhereItDiffracted) {
  const UnmergedData centred = PlantedSweep{{"C 2", {70, 36, 41, 90, 101, 90}, 4}}.observe();
  const UnmergedData primitive = on_reduced_cell(centred);
  EXPECT_NEAR(primitive.cell.volume, centred.cell.volume / 2, 0.1);
  const auto place = [](const UnmergedData& data, const Observation& observation) {
    return Vector3(data.batches[observation.batch].geometry->reciprocal_basis *
                   to_eigen(gemmi::Vec3(observation.hkl)));
  };
  for (std::size_t i = 0; i < centred.observations.size(); i += 50) {
    const Observation& before = centred.observations[i];
    const auto after = std::ranges::find_if(primitive.observations, [&](const Observation& each) {
      return each.x_px == before.x_px && each.y_px == before.y_px && each.rotation_deg == before.rotation_deg;
    });
    ASSERT_TRUE(place(primitive, *after).isApprox(place(centred, before), 1e-9));
  }
}

TEST(GroupEquivalents, RegroupingForAScrewAxisKeepsEveryMeasuredIndex) {
  const UnmergedData data = PlantedSweep{{"P 2 2 2", {38, 47, 59, 90, 90, 90}, 5}}.observe();
  for (const gemmi::SpaceGroup* group : groups_with_same_rotations(*data.group)) {
    const GroupedData grouped = regroup(group_equivalents(data, {data.group}), {group});
    const std::vector<gemmi::Op> operations = group->operations().sym_ops;
    for (const Unique& unique : grouped.uniques) {
      for (std::size_t i = unique.first; i < unique.first + unique.count; ++i) {
        const int isym = grouped.members[i].isym;
        const gemmi::Miller mate = operations[(isym - 1) / 2].apply_to_hkl(grouped.data.observations[i].hkl);
        ASSERT_EQ(isym % 2 == 1 ? mate : negated(mate), unique.hkl) << group->xhm();
      }
    }
  }
}

}  // namespace
}  // namespace harker::testing
