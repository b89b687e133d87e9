#pragma once

#include <gemmi/mtz.hpp>

#include "formats/reflections/reflection_file.hpp"

namespace harker {

/// Takes the observations from an unmerged table, with their indices as measured and partials summed.
/// `labels` may name the intensity and its sigma; otherwise profile-fitted ones are preferred.
ReflectionFile take_unmerged_columns(const std::filesystem::path& path, gemmi::Mtz& table,
                                     std::span<const std::string> labels);

}  // namespace harker
