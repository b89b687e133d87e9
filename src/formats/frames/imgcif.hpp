#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "formats/frames/image.hpp"

namespace harker {

/// Replaces the header's geometry by what a full imgCIF's axes say (International Tables G, section 3.7).
/// `cif` is the file without its binary sections, which are `arrays`.
void read_imgcif_geometry(const std::string& cif, std::span<const PixelArray> arrays,
                          const std::filesystem::path& path, Header& header);

}  // namespace harker
