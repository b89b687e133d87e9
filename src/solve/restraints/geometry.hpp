#pragma once

#include "solve/restraints/rows.hpp"
#include "solve/restraints/topology.hpp"

namespace harker {

/// Writes a piece's share of the bonds, angles, torsions, chiral volumes and planes.
void write_covalent_rows(const Topology& topology, std::span<const Scatterer> atoms, Rows<3>::Piece& piece);

/// For each of `count` atoms, the first that a covalent restraint couples it to, leaving out distant links.
std::vector<int> covalent_envelope(const Topology& topology, std::size_t count);

/// How far a model is from its dictionaries. NaN where there is nothing to compare.
struct GeometryQuality {
  double rmsz_bond = NAN;
  double rmsz_angle = NAN;
  double rms_bond = NAN;  ///< A
  double rms_angle_deg = NAN;
  std::vector<int> inverted_centres;  ///< atoms
};

GeometryQuality geometry_quality(const Topology& topology, std::span<const Scatterer> atoms);

}  // namespace harker
