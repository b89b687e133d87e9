#pragma once

#include <optional>
#include <vector>

#include "crystal/unmerged.hpp"

namespace harker {

/// What the intensities say of one sweep beside the others.
struct SweepAlignment {
  enum class Verdict {
    Agrees,
    Untested,  ///< it shares too few well-measured reflections with them
    Disagrees  ///< in every indexing that could be tested
  };

  int sweep = 0;
  Verdict verdict = Verdict::Untested;
  gemmi::Op reindex =
      gemmi::Op::identity();          ///< that makes it agree best; the identity unless clearly better
  std::optional<double> correlation;  ///< then, with counting noise taken out; none for the sweep that led
};

/// Indexes the sweeps alike where their lattice has more symmetry than their crystals, without knowing the
/// point group. The most informative sweep leads, and others join as soon as their agreement with those
/// before them is beyond doubt, so wedges need not all overlap. One entry for each sweep, in their order.
std::vector<SweepAlignment> align_sweeps(const UnmergedData& data);

/// Reindexes the sweeps, and removes those that disagree with their batches.
void apply_alignment(UnmergedData& data, const std::vector<SweepAlignment>& alignment);

}  // namespace harker
