#pragma once

#include <gemmi/model.hpp>

#include "crystal/merged.hpp"

namespace harker::testing {

/// The first chain of the example, alone in a small P 21 crystal. One end of it runs into a symmetry copy.
gemmi::Structure small_crystal();

/// Amplitudes of a model with bulk solvent of 0.38 e/A^3, on an arbitrary scale and with 3% of noise. Every
/// tenth reflection is free.
MergedData amplitudes_from(const gemmi::Structure& model, double d_min);

/// Moves every atom at random by `rms`, in A.
void shake(gemmi::Structure& model, double rms);

/// Between the atoms of two models that list the same atoms first.
double rms_distance(const gemmi::Structure& a, const gemmi::Structure& b);

}  // namespace harker::testing
