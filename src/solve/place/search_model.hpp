#pragma once

#include <gemmi/model.hpp>
#include <optional>
#include <string>
#include <vector>

namespace harker::place {

/// A model as it is searched with and written out.
struct SearchModel {
  /// Polymers only, with one conformer and no hydrogens. Models after the first are superposed on it, and
  /// only help the search.
  gemmi::Structure structure;
  std::vector<std::string> notes;  ///< what was dropped or changed, a phrase each
  bool is_predicted = false;       ///< its B factors were made from pLDDT
  std::optional<double> identity;  ///< with the given sequences, if every chain matches one
};

/// The result has no chains if the model holds no polymer.
SearchModel prepare_for_search(const gemmi::Structure& model);

/// Adds the same to every B factor, so that their mean is `b`; none falls below a quarter of that.
void shift_b_to(SearchModel& model, double b);

/// The C-alpha or C4' atom, or else the first.
const gemmi::Position& anchor_of(const gemmi::Residue& residue);

/// For each atom in order, the share of its surroundings that the residues fill: 1 in the core of a protein,
/// under 1/2 at its surface.
std::vector<double> burials(const std::vector<const gemmi::Residue*>& residues);

}  // namespace harker::place
