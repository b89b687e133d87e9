#pragma once

#include <filesystem>

#include "crystal/equivalents.hpp"

namespace harker {

/// Writes the observations as an unmerged MTZ file with a header for every batch and a data set for every
/// wavelength. Batches keep their numbers, except that a sweep is moved up by thousands where its numbers
/// would repeat or fall below 1.
void write_unmerged_mtz(const std::filesystem::path& path, const GroupedData& grouped);

}  // namespace harker
