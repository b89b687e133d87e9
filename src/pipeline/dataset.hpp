#pragma once

#include <optional>
#include <vector>

#include "crystal/equivalents.hpp"
#include "pipeline/run.hpp"

namespace gemmi {
struct Structure;
}

namespace harker {

/// Data ready for a model: every reflection has an amplitude and a free flag.
struct Dataset {
  MergedData merged;
  std::optional<GroupedData> scaled;  ///< the observations of all wavelengths, in the setting of `merged`
  /// The space groups that a model must choose between, likeliest first. All have the point group, centring
  /// and axes of merged.group. Only one if --space-group was given.
  std::vector<const gemmi::SpaceGroup*> candidates;
  std::vector<MergedData> by_wavelength;  ///< empty unless there are several
  bool merged_apart = false;              ///< whether `merged` is one of those, and not all of them together
};

/// Decides the symmetry, scales and merges; records `crystal` and `merge`.
Dataset merge_observations(Run& run, UnmergedData observations);

/// Reads the run's input, a file of merged or unmerged reflections, and does what is left to do on it.
Dataset load_dataset(Run& run);

/// Writes merged.mtz, merged.hkl, unmerged.mtz and the files of single wavelengths, as far as they were
/// measured.
void write_dataset(Run& run, const Dataset& data);

/// Moves the data to the setting that a model chose, and rewrites their files and records to match.
/// With --reference it may change only the screw axes.
void adopt_setting(Run& run, Dataset& data, const Setting& setting);

/// Brings the data and a model that fits them in `setting` together. The data are reindexed, unless they
/// follow
/// --reference: then the model is moved to their axes, and `setting` becomes what was adopted.
void adopt_fit(Run& run, Dataset& data, Setting& setting, gemmi::Structure& model);

}  // namespace harker
