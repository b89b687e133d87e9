#pragma once

#include "solve/restraints/rows.hpp"
#include "solve/restraints/topology.hpp"

namespace harker {

/// Restraints between atoms that are near each other now. They stay valid while atoms move by a few tenths of
/// an A.
struct NearbyPairs {
  /// Two atoms whose displacement parameters should be alike.
  struct Alike {
    int a = 0;
    int b = 0;
    float weight = 0;     ///< 1 / sigma, where that of a bonded pair is 1
    bool bonded = false;  ///< directly, or to the same atom
  };

  std::vector<gemmi::Mat33> rotations;  ///< of the images
  std::vector<PairRestraint> contacts;  ///< least distances
  std::vector<PairRestraint> springs;   ///< present distances within one copy of the model, for jelly-body
  std::vector<Alike> alike;
};

/// Atoms beyond those of the topology are waters, for which `altlocs` goes on.
NearbyPairs find_pairs(const Topology& topology, std::span<const Scatterer> atoms, std::string_view altlocs,
                       const gemmi::UnitCell& cell, const gemmi::SpaceGroup& group);

/// Writes a piece's share of the topology's links, the contacts that are too close and, with a `jelly_weight`
/// (1 / sigma) above zero, the springs (Murshudov et al. 2011, Acta Cryst. D67, 355).
void write_pair_rows(const Topology& topology, const NearbyPairs& pairs, double jelly_weight,
                     std::span<const Scatterer> atoms, Rows<3>::Piece& piece);

}  // namespace harker
