#pragma once

#include "solve/ligand/molecule.hpp"

namespace harker {

class SiteField;

/// What a unit of a SiteField is worth, where a restraint costs half its squared Z.
inline constexpr float field_worth = 6;
/// Of the distance between atoms that repel each other.
inline constexpr float repulsion_sigma = 0.2F;

struct Pose {
  Points points;
  float energy = 0;  ///< of the restraints, less what the atoms gain in a field
};

/// Moves every atom to the nearest minimum of the energy.
Pose relax(const Molecule& molecule, const Points& start, const SiteField& field);

/// A few regular conformers, which may differ in their rings: the dictionary's, and others grown from its
/// restraints alone.
std::vector<Pose> conformers_of(const Molecule& molecule);

}  // namespace harker
