#pragma once

#include <span>

#include "codecs/encoded_pixels.hpp"
#include "compute/device.hpp"

namespace harker {

/// An encoded frame in a device's memory, with its Pieces. Without pieces it holds decoded 32-bit pixels, and
/// without bytes it is missing.
struct UploadedFrame {
  Codec codec = Codec::Raw;
  PixelType type;
  const std::uint8_t* bytes = nullptr;
  const std::uint32_t* starts = nullptr;
  std::uint32_t piece_count = 0;
  std::uint32_t pixels_each = 0;
};

/// Room for decoded frames in a device's memory.
struct DecodedFrames {
  std::int32_t* pixels = nullptr;
  std::size_t pixel_count = 0;
  std::size_t stride = 0;         ///< a multiple of four
  std::uint32_t* lost = nullptr;  ///< for each frame; zero on the way in, and not zero if it is damaged
};

/// Queues the decoding of frames to the same pixels as PixelStream gives.
void decode_frames(Device& device, std::span<const UploadedFrame> frames, const DecodedFrames& decoded);

/// Some pixels in a row.
struct PixelRun {
  std::uint32_t begin = 0;
  std::uint32_t size = 0;
};

/// Queues the setting to -1 of these runs, which are in the device's memory, on each frame.
void mask_frames(Device& device, std::span<const PixelRun> runs, const DecodedFrames& decoded,
                 std::size_t frame_count);

}  // namespace harker
