#pragma once

#include <span>

#include "crystal/unmerged.hpp"
#include "reduce/symmetry/settings.hpp"

namespace harker {

/// How well the intensities that one rotation of the lattice relates agree.
struct OperatorScore {
  int pairs = 0;
  /// One minus the correlation of normalised intensities, with counting noise taken out: near 0 for true
  /// symmetry however weak the data, near 1 for unrelated reflections, and between for twinning and
  /// pseudo-symmetry.
  double disagreement = 0;
  double error = 0;  ///< standard error of `disagreement`
};

/// One score for each of `rotations`, which act on the reduced cell; the identity's is that of repeated
/// measurements and Friedel mates. Intensities are divided by `scales` if there are any; NaN leaves one out.
std::vector<OperatorScore> score_operators(const UnmergedData& data, std::span<const float> scales,
                                           const ReducedLattice& lattice, const Rotations& rotations);

}  // namespace harker
