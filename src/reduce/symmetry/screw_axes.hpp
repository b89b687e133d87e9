#pragma once

#include <span>
#include <vector>

#include "crystal/merged.hpp"

namespace harker {

/// How well a space group explains the axial reflections.
struct GroupEvidence {
  Setting setting;
  double log_likelihood = 0;  ///< against a group that forbids none of them
  int forbidden = 0;          ///< measured reflections that the group forbids
  bool plausible = true;      ///< not far less likely than the best
  bool contradicted = false;  ///< it forbids reflections that are clearly there
};

/// Every chiral space group with the rotations and centring of `group`, in its axes; `group` comes first.
std::vector<const gemmi::SpaceGroup*> groups_with_same_rotations(const gemmi::SpaceGroup& group);

/// Whether two of those forbid the same reflections, so that no intensities can tell them apart.
bool have_same_absences(const gemmi::SpaceGroup& a, const gemmi::SpaceGroup& b);

/// Weighs settings of the data's point group, and returns them likeliest first; equals keep their order. An
/// axis that was not measured rules nothing out. `expected` runs parallel to the reflections.
std::vector<GroupEvidence> weigh_screw_axes(const MergedData& data, std::span<const float> expected,
                                            std::span<const Setting> settings);

}  // namespace harker
