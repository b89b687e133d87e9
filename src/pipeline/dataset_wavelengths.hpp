#pragma once

#include <string>
#include <vector>

#include "pipeline/dataset.hpp"
#include "reduce/scale/scale.hpp"

namespace harker {

/// Merges each wavelength on its own, to its own limit but not beyond `d_min`; nothing if there is only one.
std::vector<MergedData> merge_wavelengths(Run& run, const ScaledData& scaled, double d_min);

/// Gives those the setting, amplitudes and free flags of `data`, which hold all wavelengths together, and
/// makes the best of them its merged data unless that is much less complete.
void add_wavelengths(Run& run, Dataset& data, const std::vector<MergedData>& apart, const Setting& setting);

/// The observations of one wavelength.
GroupedData at_wavelength(GroupedData scaled, double wavelength);

/// The name of a wavelength's files, without their extension.
std::string file_stem_of(const MergedData& wavelength);

}  // namespace harker
