#pragma once

#include "crystal/unmerged.hpp"
#include "pipeline/run.hpp"

namespace harker {

/// `harker index`: spots, lattice and geometry; records `sweeps` and `crystal`.
void index_frames(Run& run);

/// From the run's frames to integrated observations in P 1.
UnmergedData integrate_frames(Run& run);

}  // namespace harker
