#pragma once

#include <vector>

#include "formats/frames/header.hpp"

namespace harker {

/// The 24 rows of modules of the PILATUS 12M, which form half a cylinder about the rotation axis and which
/// its miniCBF header does not describe. The header's distance is from the crystal to the cylinder's axis.
std::vector<Panel> curved_pilatus_panels(const Header& header, const std::filesystem::path& path);

}  // namespace harker
