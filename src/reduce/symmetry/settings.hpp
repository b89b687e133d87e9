#pragma once

#include <vector>

#include <optional>
#include "crystal/merged.hpp"

namespace harker {

/// A group of proper rotations, the identity first.
using Rotations = std::vector<gemmi::Op>;

/// A lattice on its Niggli-reduced primitive cell.
struct ReducedLattice {
  gemmi::UnitCell cell;
  gemmi::Op from_input;  ///< apply_to_hkl takes an index on the input's cell to one on this
  const gemmi::SpaceGroup* input_group = nullptr;
};

ReducedLattice reduce_lattice(const gemmi::UnitCell& cell, const gemmi::SpaceGroup& group);

/// The proper rotations of the input group's Laue class, on the reduced cell.
Rotations input_rotations(const ReducedLattice& lattice);

/// Every choice of right-handed axes in which `rotations`, given on the reduced cell, are those of `group`.
/// The input's own axes come first if it has that group's symmetry already; then the most conventional: the
/// shortest, obtuse, and in rising order. Each reindexes from the input's cell.
std::vector<Setting> settings_for(const ReducedLattice& lattice, const Rotations& rotations,
                                  const gemmi::SpaceGroup& group);

/// The best setting of the group without screw axes that has these rotations.
Setting conventional_setting(const ReducedLattice& lattice, const Rotations& rotations);

/// A space group on other axes.
struct MovedGroup {
  const gemmi::SpaceGroup* group = nullptr;
  gemmi::Op move;  ///< takes fractional coordinates there, with any shift of origin that `group` needs
};

/// What the setting's group is on the axes that data in `given` had before its reindexing; `given` itself if
/// that can be. Nothing if it is no tabulated group with those rotations.
std::optional<MovedGroup> before_reindexing(const Setting& setting, const gemmi::SpaceGroup& given);

}  // namespace harker
