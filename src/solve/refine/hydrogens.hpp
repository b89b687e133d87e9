#pragma once

#include "solve/restraints/topology.hpp"

namespace harker {

/// Where the electrons of an atom's hydrogens lie, as offsets from it. Empty where its neighbours do not fix
/// them: on oxygen and sulfur, and where an atom is missing.
std::vector<gemmi::Vec3> hydrogen_offsets(int atom, const Topology& topology,
                                          std::span<const Scatterer> atoms);

}  // namespace harker
