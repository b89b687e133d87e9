#pragma once

#include <filesystem>
#include <vector>

#include "formats/frames/frame_set.hpp"

namespace harker {

/// The file's path with the last run of digits before its extension replaced by '#'.
std::filesystem::path series_template(const std::filesystem::path& frame);

/// Every file beside `frame` that has its template.
std::vector<std::filesystem::path> series_of(const std::filesystem::path& frame);

/// Opens files of one template, in any order. Numbers that are skipped become holes, and where the angles do
/// not run on, a new sweep starts.
std::vector<FrameSet> open_image_series(const std::vector<std::filesystem::path>& files,
                                        const FrameOptions& options);

}  // namespace harker
