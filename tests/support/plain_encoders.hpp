#pragma once

#include <lz4.h>
#include <zstd.h>

#include <cstdint>
#include <span>
#include <string>

#include "codecs/encoded_pixels.hpp"

namespace harker::testing {

inline void append_big_endian(std::string& bytes, std::uint64_t value, int width) {
  for (int byte = width - 1; byte >= 0; --byte) bytes += static_cast<char>(value >> (8 * byte));
}

/// A chunk of HDF5 filter 32008, made one bit at a time.
inline std::string bitshuffle_lz4(std::span<const std::uint32_t> values, int width, std::size_t block_size,
                                  Codec codec = Codec::BitshuffleLz4) {
  std::string chunk;
  append_big_endian(chunk, values.size() * width, 8);
  append_big_endian(chunk, block_size * width, 4);
  while (values.size() >= 8) {
    const std::size_t count = std::min(block_size, values.size()) / 8 * 8;
    std::string planes(count * width, '\0');
    for (int bit = 0; bit < 8 * width; ++bit)
      for (std::size_t i = 0; i < count; ++i) {
        char& byte = planes[(bit * count + i) / 8];
        byte = static_cast<char>(static_cast<std::uint8_t>(byte) | (values[i] >> bit & 1) << i % 8);
      }
    std::string packed(2 * planes.size() + 100, '\0');
    packed.resize(codec == Codec::BitshuffleZstd
                      ? ZSTD_compress(packed.data(), packed.size(), planes.data(), planes.size(), 1)
                      : LZ4_compress_default(planes.data(), packed.data(), static_cast<int>(planes.size()),
                                             static_cast<int>(packed.size())));
    append_big_endian(chunk, packed.size(), 4);
    chunk += packed;
    values = values.subspan(count);
  }
  for (const std::uint32_t value : values) chunk.append(reinterpret_cast<const char*>(&value), width);
  return chunk;
}

}  // namespace harker::testing
