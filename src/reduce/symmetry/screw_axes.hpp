#pragma once

#include <span>
#include <string>
#include <vector>

#include "crystal/merged.hpp"

namespace harker {

/// How well a space group explains the axial reflections.
struct GroupEvidence {
  const gemmi::SpaceGroup* group = nullptr;
  double log_likelihood = 0;  ///< against a group that forbids none of them
  int forbidden = 0;          ///< measured reflections that the group forbids
  bool plausible = true;
};

/// Every chiral space group with the rotations and centring of `group`, in its axes; `group` comes first.
std::vector<const gemmi::SpaceGroup*> groups_with_same_rotations(const gemmi::SpaceGroup& group);

/// Weighs each of groups_with_same_rotations(*data.group), likeliest first. An axis that was not measured
/// rules nothing out. `expected` runs parallel to the reflections.
std::vector<GroupEvidence> weigh_screw_axes(const MergedData& data, std::span<const float> expected);

}  // namespace harker
