#pragma once

#include <filesystem>

#include "formats/frames/frame_set.hpp"

namespace harker {

/// Whether an HDF5 file describes a detector, as opposed to holding frames or metadata for another file.
bool is_nxmx_master(const std::filesystem::path& path);

/// Opens an NXmx master file, or one of the nearly NeXus kind that early EIGERs wrote.
FrameSet open_nxmx(const std::filesystem::path& path, const FrameOptions& options);

}  // namespace harker
