#pragma once

#include "solve/restraints/topology.hpp"

namespace harker {

/// Finds the bonds that no dictionary describes: those of unknown atoms, links that the model lists, and
/// links to ligands that are plain from their length. Holds them, and the angles, centres and flat torsions
/// around them, to their present values. `grid` lists the sites, and reaches at least 3 A.
void hold_unknown_geometry(Topology& topology, const gemmi::Structure& model,
                           std::span<const gemmi::const_CRA> sites, const NeighbourGrid& grid);

}  // namespace harker
