#pragma once

#include <filesystem>
#include <string>

#include "formats/frames/header.hpp"

namespace harker {

/// Replaces the header's geometry by what a full imgCIF's axes say (International Tables G, section 3.7).
/// `cif` is the file without its binary section.
void read_imgcif_geometry(const std::string& cif, const std::filesystem::path& path, Header& header);

}  // namespace harker
