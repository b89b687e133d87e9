#pragma once

#include <Eigen/Core>
#include <gemmi/model.hpp>

#include "solve/restraints/topology.hpp"

namespace harker {

/// A column for each atom.
using Points = Eigen::Matrix3Xf;

/// A ligand without its hydrogens, as its dictionary describes it.
struct Molecule {
  /// A bond outside the rings, about which two parts may turn.
  struct Joint {
    int a = 0;
    int b = 0;
    bool flat = false;  ///< only by half a turn
  };

  /// Atoms more than three bonds apart come no nearer than this.
  static constexpr float least_distance = 2.9F;

  gemmi::Residue residue;
  Topology topology;
  std::vector<Joint> joints;
  Eigen::MatrixXi bonds_apart;
  Eigen::VectorXf weights;  ///< of each atom's density, beside a carbon's
  Points given;             ///< the dictionary's coordinates; empty if it has none

  [[nodiscard]] int size() const { return static_cast<int>(residue.atoms.size()); }
  [[nodiscard]] bool repel(int a, int b) const { return bonds_apart(a, b) > 3; }
};

/// The monomer must have an atom other than hydrogen.
Molecule molecule_of(const gemmi::ChemComp& monomer);

}  // namespace harker
