#pragma once

#include <filesystem>
#include <gemmi/mtz.hpp>
#include <string>

namespace harker {

/// XDS_ASCII.HKL or INTEGRATE.HKL as the table of an MTZ file, in which rejected rows are flagged.
gemmi::Mtz parse_xds(const std::filesystem::path& path, const std::string& text);

}  // namespace harker
