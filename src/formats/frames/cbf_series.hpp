#pragma once

#include <filesystem>
#include <vector>

#include "formats/frames/frame_set.hpp"

namespace harker {

/// The file's name with its last run of digits before the extension replaced by '#'.
std::string series_template(const std::filesystem::path& frame);

/// Every file beside `frame` that has its template.
std::vector<std::filesystem::path> series_of(const std::filesystem::path& frame);

/// Opens numbered CBF files, in any order, as one sweep. Numbers that are skipped become holes.
FrameSet open_cbf_series(const std::vector<std::filesystem::path>& files, const FrameOptions& options);

}  // namespace harker
