#pragma once

#include <string>
#include <vector>

#include "solve/restraints/dictionary.hpp"
#include "solve/restraints/neighbours.hpp"

namespace gemmi {
struct const_CRA;  // NOLINT(readability-identifier-naming): gemmi's name
struct Structure;
}  // namespace gemmi

namespace harker {

/// A Rule between numbered atoms.
struct Restraint {
  std::array<int, 4> atoms{};
  float value = 0;
  float sigma = 0;
  int period = 1;
  bool held = false;  ///< to the input's value, for want of a dictionary
};

struct PlaneRestraint {
  std::vector<int> atoms;
  float sigma = 0;
};

/// On the distance between atom `a` and an image of atom `b`.
struct PairRestraint {
  int a = 0;
  int b = 0;
  Image image;
  float distance = 0;
  float sigma = 0;
};

struct AtomChemistry {
  std::vector<int> bonded;
  int hydrogens = -1;  ///< -1 if the dictionary does not know the atom
  char altloc = '\0';
};

/// The covalent geometry of a model. Its atoms are numbered as by `covalent_sites`.
struct Topology {
  std::vector<AtomChemistry> atoms;
  std::vector<Restraint> bonds;
  std::vector<Restraint> angles;
  std::vector<Restraint> torsions;
  std::vector<Restraint> chiralities;
  std::vector<PlaneRestraint> planes;
  std::vector<PairRestraint> links;  ///< those to metals, and those that cross symmetry
  std::vector<int> ncs_partners;     ///< for each atom, the same in another copy of its chain, or -1
  std::vector<std::string> held;     ///< residues, and atoms of known residues, that have no dictionary
};

/// The atoms of the first model, in order, without hydrogens and waters.
std::vector<gemmi::const_CRA> covalent_sites(const gemmi::Structure& model);

/// Restrains each conformer of each residue, and finds the links between residues from their distances and
/// from the model's list. The model must have a cell and a space group.
Topology build_topology(const gemmi::Structure& model, Dictionary& dictionary);

}  // namespace harker
