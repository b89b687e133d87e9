#pragma once

#include <gemmi/mtz.hpp>

#include "formats/reflections/reflection_file.hpp"

namespace harker {

/// Takes the observations and free flags from a merged table: the columns in `labels`, or else the best by
/// type. Intensities come before amplitudes, and calculated columns are never taken.
ReflectionFile choose_merged_columns(const std::filesystem::path& path, const gemmi::Mtz& table,
                                     std::span<const std::string> labels);

}  // namespace harker
