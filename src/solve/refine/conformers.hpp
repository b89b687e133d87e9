#pragma once

#include "solve/refine/atom_groups.hpp"
#include "solve/restraints/topology.hpp"

namespace harker {

/// The sets of alternative conformers whose occupancies can be traded at a constant sum. The atoms with
/// altlocs in one residue, and in those that such atoms join to it, are one set. A set is left out unless
/// each conformer has one occupancy above zero and those add up to 1 at most. `sites` are the model's
/// `free_sites`.
std::vector<AtomGroup> conformer_groups(std::span<const gemmi::const_CRA> sites, const Topology& topology,
                                        std::span<const Scatterer> atoms);

/// To the two decimals of a model file, keeping each set's sum.
void round_occupancies(std::span<const AtomGroup> groups, std::string_view altlocs,
                       std::span<Scatterer> atoms);

}  // namespace harker
