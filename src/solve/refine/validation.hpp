#pragma once

#include <string>
#include <vector>

namespace harker {

class FreeAtoms;
struct Refinement;
struct Topology;

/// What a person should look at in a refined model.
struct Validation {
  struct Clash {
    std::string first;
    std::string second;
    double distance = 0;
    double overlap = 0;  ///< by how much that is below the least distance of such atoms
    bool across_symmetry = false;
  };
  struct Centre {
    std::string atom;
    double z = 0;  ///< of its chiral volume
    bool inverted = false;
  };
  /// A peptide that is twisted, or cis before another residue than proline.
  struct Peptide {
    std::string residue;  ///< the one after the bond
    double omega_deg = 0;
  };
  struct Residue {
    std::string name;
    double correlation = 0;  ///< of the 2mFo - DFc map with the model's
    double mean_b = 0;
  };

  std::vector<Clash> clashes;  ///< worst first
  std::vector<Centre> centres;
  std::vector<Peptide> peptides;
  std::vector<Residue> residues;  ///< all of them, with the waters last
};

/// `result` must have its model, geometry and maps; `atoms` are those of that model.
Validation validate(const Refinement& result, const Topology& topology, const FreeAtoms& atoms);

}  // namespace harker
