#pragma once

#include <filesystem>
#include <gemmi/mtz.hpp>
#include <string>

namespace harker {

/// The observations and flags of the first merged block, as typed columns that keep their mmCIF names.
gemmi::Mtz parse_sf_mmcif(const std::filesystem::path& path, const std::string& text);

}  // namespace harker
