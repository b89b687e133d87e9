#pragma once

#include <optional>
#include <vector>

#include "crystal/equivalents.hpp"
#include "pipeline/run.hpp"

namespace harker {

/// Data ready for a model: every reflection has an amplitude and a free flag.
struct Dataset {
  MergedData merged;
  std::optional<GroupedData> scaled;  ///< the observations behind `merged`, in its setting
  /// The space groups that a model must choose between, likeliest first. All have the point group, centring
  /// and axes of merged.group. Only one if --space-group was given.
  std::vector<const gemmi::SpaceGroup*> candidates;
};

/// Decides the symmetry, scales and merges; records `crystal` and `merge`.
Dataset merge_observations(Run& run, const UnmergedData& observations);

/// Reads the run's input, a file of merged or unmerged reflections, and does what is left to do on it.
Dataset load_dataset(Run& run);

/// Writes merged.mtz, merged.hkl and unmerged.mtz, as far as they were measured.
void write_dataset(Run& run, const Dataset& data);

/// Moves the data to the setting that a model chose, and rewrites their files and records to match.
void adopt_setting(Run& run, Dataset& data, const Setting& setting);

}  // namespace harker
