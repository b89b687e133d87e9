#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/frame_ranges.hpp"
#include "crystal/experiment.hpp"
#include "crystal/frames.hpp"

namespace harker {

// Limits, far above any real detector or sweep; a header that claims more is refused before anything is
// allocated.
inline constexpr int max_frame_side_px = 16384;
inline constexpr int max_frame_count = 1'000'000;
inline constexpr std::size_t max_sweep_count = 200;

/// What the user says about the frames. The values replace the header's.
struct FrameOptions {
  std::optional<std::array<double, 2>> beam_px;
  std::optional<double> distance_mm;
  std::optional<double> wavelength;
  std::vector<FrameRange> frames;
  std::filesystem::path mask;  ///< of pixels to leave out, beside the header's; empty for none
};

/// A sweep on disk.
struct FrameSet {
  std::filesystem::path path;  ///< the master file, or the first frame
  std::string format;
  std::string detector_name;
  Sweep sweep;
  PixelMask mask;
  std::unique_ptr<FrameSource> source;
  std::vector<std::filesystem::path> missing_files;
  /// Where each value came from, as (quantity, origin).
  std::vector<std::pair<std::string, std::string>> origins;
};

/// Whether the input is for open_frames: a folder, or a file in a frame format.
bool holds_frames(const std::filesystem::path& path);

/// Opens every sweep among the inputs: master files, folders, a list of frames, or any one frame of a series.
/// Reads no pixels.
std::vector<FrameSet> open_frames(const std::vector<std::filesystem::path>& inputs,
                                  const FrameOptions& options);

}  // namespace harker
