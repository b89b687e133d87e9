#pragma once

#include <span>
#include <vector>

#include "reduce/symmetry/operator_scores.hpp"

namespace harker {

struct LaueCandidate {
  Rotations rotations;  ///< on the reduced cell
  double probability = 0;
};

struct LaueAnalysis {
  ReducedLattice lattice;
  Rotations rotations;                    ///< all that the lattice allows, within the accuracy of a cell
  std::vector<OperatorScore> scores;      ///< one for each
  std::vector<LaueCandidate> candidates;  ///< every subgroup, likeliest first
};

/// All the rotations that a lattice allows, within the accuracy of a cell.
Rotations possible_rotations(const ReducedLattice& lattice);

/// Weighs every Laue group that the lattice allows by the agreement under each rotation, after Evans (2011,
/// Acta Cryst. D67, 282). What the intensities leave open, the metric decides. With `scales`, one for each
/// observation, true symmetry is held to a closer agreement.
LaueAnalysis analyse_laue_group(const UnmergedData& data, std::span<const float> scales = {});

/// The same scores weighed again, for a crystal that is known to be twinned.
LaueAnalysis weighed_as_twin(LaueAnalysis analysis);

}  // namespace harker
