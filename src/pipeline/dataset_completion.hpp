#pragma once

#include "pipeline/dataset.hpp"

namespace harker {

/// A Dataset without observations, and how its indices came from those that were given.
struct Completion {
  Dataset data;
  Setting setting;
};

/// Whether a space group that came with merged data stays first while the absences allow it.
enum class GivenGroup { Preferred, PointGroupOnly };

/// What merged data need, wherever they came from: diagnoses, screw axes, amplitudes and free flags.
Completion complete_dataset(Run& run, MergedData merged, GivenGroup given);

}  // namespace harker
