#pragma once

#include <filesystem>
#include <vector>

#include "crystal/spots.hpp"
#include "formats/frames/frame_set.hpp"

namespace harker {

/// Spots that XDS found, with the geometry that it was given. There are no frames to read.
struct XdsSpots {
  FrameSet geometry;
  std::vector<Spot> spots;
};

/// Whether this is a folder with XDS.INP and SPOT.XDS.
bool holds_xds_spots(const std::filesystem::path& folder);

XdsSpots read_xds_spots(const std::filesystem::path& folder, const FrameOptions& options);

}  // namespace harker
