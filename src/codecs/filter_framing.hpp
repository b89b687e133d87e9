#pragma once

#include <algorithm>
#include <string_view>

#include "codecs/encoded_pixels.hpp"

namespace harker {

// How HDF5's filters 32004 and 32008 frame their blocks. Each function takes something from the front of
// `bytes`, and throws DamagedPixels if it is not there.

inline std::string_view take(std::string_view& bytes, std::size_t count) {
  if (bytes.size() < count) throw DamagedPixels();
  const std::string_view front = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return front;
}

inline std::size_t take_big_endian(std::string_view& bytes, std::size_t width) {
  std::size_t value = 0;
  for (const char byte : take(bytes, width)) value = value << 8 | static_cast<std::uint8_t>(byte);
  return value;
}

/// A block follows its size, which takes this many bytes.
inline constexpr int block_header_bytes = 4;

inline std::string_view take_block(std::string_view& bytes) {
  return take(bytes, take_big_endian(bytes, block_header_bytes));
}

/// Both filters start with the whole size and the block size, in bytes. Returns the latter.
inline std::size_t take_filter_header(std::string_view& bytes, std::size_t whole_size) {
  if (take_big_endian(bytes, 8) != whole_size) throw DamagedPixels();
  const std::size_t block_size = take_big_endian(bytes, 4);
  if (block_size == 0) throw DamagedPixels();
  return block_size;
}

/// Returns the number of pixels in a block.
inline std::size_t take_shuffle_header(std::string_view& bytes, std::size_t pixel_count, PixelType type) {
  const std::size_t block_pixels = take_filter_header(bytes, pixel_count * type.bytes) / type.bytes;
  if (block_pixels == 0 || block_pixels % 8 != 0) throw DamagedPixels();
  return std::min(block_pixels, pixel_count);
}

}  // namespace harker
