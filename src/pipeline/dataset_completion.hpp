#pragma once

#include "pipeline/dataset.hpp"
#include "statistics/wilson.hpp"

namespace harker {

/// What --space-group and --reference demand.
struct Demands {
  const gemmi::SpaceGroup* group = nullptr;  ///< whose point group and centring the data must take, if any
  std::string option;                        ///< that demands it, for messages
  std::optional<MergedData> reference;
};

/// Reads the reference, if there is one.
Demands demands_of(const Options& options);

/// A Dataset without observations, and how its indices came from those that were given.
struct Completion {
  Dataset data;
  Setting setting;
  WilsonModel wilson;
};

/// Whether a space group that came with merged data stays first while the absences allow it.
enum class GivenGroup { Preferred, PointGroupOnly };

/// What merged data need, wherever they came from: diagnoses, screw axes, amplitudes and free flags.
Completion complete_dataset(Run& run, const Demands& demands, MergedData merged, GivenGroup given);

}  // namespace harker
