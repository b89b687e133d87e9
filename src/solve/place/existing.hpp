#pragma once

#include <gemmi/model.hpp>
#include <optional>
#include <vector>

#include "crystal/merged.hpp"

namespace harker {

struct ExistingFit {
  Setting setting;  ///< brings the data to the model's axes and indexing
  /// The whole model, with the cell and group of the data in `setting`. It has been moved as a rigid body
  /// only if that fits clearly better.
  gemmi::Structure model;
  double shift = 0;  ///< r.m.s. length of that move, A
  double llg = 0;
  double z = 0;                  ///< standard deviations above random placements
  bool may_lack_copies = false;  ///< by the difference map or the solvent content
};

enum class OwnGroup { Allowed, Refused };

/// Tells whether a model already fits the data, beyond doubt, where it stands. Every indexing and axis order
/// that brings the data's cell near the model's is tried, in each of `candidates` and, unless `own_group`
/// refuses it, in the model's own space group. A model without a cell never fits.
std::optional<ExistingFit> find_existing_fit(const MergedData& data,
                                             const std::vector<const gemmi::SpaceGroup*>& candidates,
                                             OwnGroup own_group, const gemmi::Structure& model);

}  // namespace harker
