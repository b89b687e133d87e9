#pragma once

#include "solve/ligand/molecule.hpp"

namespace harker {

/// A molecule's atoms in the order in which they are fixed when it is built outwards from one rigid part. The
/// numbers here are places in that order.
struct TorsionTree {
  /// What turns about a joint.
  struct Branch {
    Molecule::Joint joint;  ///< `b` is further out
    int begin = 0;
    int fixed_end = 0;  ///< the atoms up to here depend on no later joint
    int end = 0;
  };

  std::vector<int> order;  ///< the molecule's own number for each atom
  int anchor_end = 0;      ///< the rigid part and its neighbours come first
  std::vector<Branch> branches;
};

/// One for each rigid part, with the largest anchor first.
std::vector<TorsionTree> torsion_trees(const Molecule& molecule);

}  // namespace harker
