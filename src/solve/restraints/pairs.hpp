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
  std::vector<std::array<int, 4>> copies;  ///< two atoms, and their partners in another copy of the chain
};

/// Atoms beyond those of the topology are waters, for which `altlocs` goes on.
NearbyPairs find_pairs(const Topology& topology, std::span<const Scatterer> atoms, std::string_view altlocs,
                       const gemmi::UnitCell& cell, const gemmi::SpaceGroup& group);

/// From the first atom of a pair to the image of the second.
inline gemmi::Vec3 separation(const PairRestraint& pair, std::span<const gemmi::Mat33> rotations,
                              std::span<const Scatterer> atoms) {
  const gemmi::Vec3& b = atoms[pair.b].position;
  return (pair.image.rotation != 0 ? rotations[pair.image.rotation].multiply(b) : b) +
         in_double(pair.image.shift) - atoms[pair.a].position;
}

/// Writes a piece's share of the topology's links, and of the contacts that are too close.
void write_contact_rows(const Topology& topology, const NearbyPairs& pairs, std::span<const Scatterer> atoms,
                        Rows<3>::Piece& piece);

/// Jelly-body: the springs resist any change of distance (Murshudov et al. 2011, Acta Cryst. D67, 355).
void write_spring_rows(const NearbyPairs& pairs, double sigma, std::span<const Scatterer> atoms,
                       Rows<3>::Piece& piece);

/// Local NCS, from the same paper: distances should agree between copies. The Geman-McClure function lets go
/// of those that plainly differ.
void write_ncs_rows(const NearbyPairs& pairs, double sigma, std::span<const Scatterer> atoms,
                    Rows<3>::Piece& piece);

}  // namespace harker
