#pragma once

#include <gemmi/model.hpp>
#include <string>
#include <vector>

namespace harker::place {

/// A model as it is searched with and written out.
struct SearchModel {
  /// Polymers only, with one conformer and no hydrogens. Models after the first are superposed on it, and
  /// only help the search.
  gemmi::Structure structure;
  std::vector<std::string> notes;  ///< what was dropped or changed, a phrase each
};

/// The result has no chains if the model holds no polymer.
SearchModel prepare_for_search(const gemmi::Structure& model);

/// The C-alpha or C4' atom, or else the first.
const gemmi::Position& anchor_of(const gemmi::Residue& residue);

/// For each atom in order, the share of its surroundings that the residues fill: 1 in the core of a protein,
/// under 1/2 at its surface.
std::vector<double> burials(const std::vector<const gemmi::Residue*>& residues);

}  // namespace harker::place
