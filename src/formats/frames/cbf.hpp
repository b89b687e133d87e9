#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "formats/frames/header.hpp"

namespace harker {

/// One CBF file, taken apart. The views point into the bytes that were parsed.
struct CbfFrame {
  std::string_view text;  ///< all that precedes the pixels
  EncodedPixels pixels;
  PixelPair size_px{};
};

bool is_cbf(std::string_view start_of_file);

/// Throws InputError if there are no pixels in a known codec. Pixels that are cut short show only in
/// decoding.
CbfFrame parse_cbf(std::string_view bytes, const std::filesystem::path& path);

/// What the PILATUS-style header of a miniCBF says (DECTRIS, "PILATUS CBF header specification").
Header read_cbf_header(const CbfFrame& frame, const std::filesystem::path& path);

std::string cbf_detector_name(const CbfFrame& frame);

/// Frame `index` of a sweep on a flat silicon detector, as a miniCBF file.
std::string format_mini_cbf(const Sweep& sweep, int index, std::span<const std::int32_t> pixels);

}  // namespace harker
