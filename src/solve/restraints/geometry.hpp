#pragma once

#include "solve/restraints/quality.hpp"
#include "solve/restraints/rows.hpp"
#include "solve/restraints/topology.hpp"

namespace harker {

/// Writes a piece's share of the bonds, angles, torsions and chiral volumes.
void write_covalent_rows(const Topology& topology, std::span<const Scatterer> atoms, Rows<3>::Piece& piece);

void write_plane_rows(const Topology& topology, std::span<const Scatterer> atoms, Rows<3>::Piece& piece);

/// For each of `count` atoms, the first that a covalent restraint couples it to, leaving out distant links.
std::vector<int> covalent_envelope(const Topology& topology, std::size_t count);

GeometryQuality geometry_quality(const Topology& topology, std::span<const Scatterer> atoms);

}  // namespace harker
