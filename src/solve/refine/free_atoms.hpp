#pragma once

#include <string>

#include "solve/restraints/topology.hpp"
#include "solve/scattering/structure_factors.hpp"

namespace gemmi {
struct Residue;
}

namespace harker {

/// The atoms of a model that have parameters of their own, in the topology's order with the waters after
/// them, and the constraints that go with them: hydrogens ride on their neighbours, and special positions are
/// kept. The model must outlive this, and neither gain nor lose an atom meanwhile.
class FreeAtoms {
 public:
  FreeAtoms(gemmi::Structure& model, const Topology& topology);

  std::vector<Scatterer> atoms;
  std::string altlocs;

  /// Lets hydrogens ride that the model does not list, and will not be given. False if it lists any of its
  /// own.
  bool add_ideal_hydrogens(const Topology& topology);

  /// Returns atoms that have left their symmetry element to it.
  void constrain(std::span<Scatterer> moved) const;
  /// The given atoms, followed by the hydrogens that ride on them.
  [[nodiscard]] std::vector<Scatterer> with_hydrogens(std::span<const Scatterer> moved) const;
  /// Credits each hydrogen's derivatives to its atom.
  void fold_in_hydrogens(std::vector<ScattererGradient>& gradients) const;
  /// Writes `atoms` and their hydrogens back to the model.
  void store() const;

 private:
  struct Rider {
    gemmi::Atom* hydrogen;     ///< null for an ideal one
    std::array<int, 3> frame;  ///< its atom, and two more that fix the axes; -1 where there are none
    gemmi::Vec3 offset;        ///< along those axes
    float b_ratio;
    float occupancy_ratio = 1;
    int conformer = frame[0];  ///< the atom whose occupancy it follows
  };

  void add_riders(gemmi::Residue& residue, std::span<const int> heavy, const Topology& topology);
  void find_special_positions(const gemmi::UnitCell& cell);

  std::vector<gemmi::Atom*> sources_;
  std::vector<Rider> riders_;
  std::vector<std::pair<int, gemmi::Transform>> special_;  ///< an atom, and the projection onto its site
};

}  // namespace harker
