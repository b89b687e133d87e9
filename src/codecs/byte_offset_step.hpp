#pragma once

#include <cstddef>
#include <cstdint>

#include "compute/portable.hpp"

namespace harker {

/// The difference between one pixel and the one before. Writers let it wrap around at 32 bits.
struct ByteOffsetStep {
  std::uint32_t difference = 0;
  int size = 0;  ///< in bytes, escapes included; 0 if the bytes run out
};

HARKER_HOST_DEVICE inline ByteOffsetStep byte_offset_step(const std::uint8_t* bytes, std::size_t available) {
  for (int width = 1;; width *= 2) {
    const int size = 2 * width - 1;
    if (available < static_cast<std::size_t>(size)) return {};
    std::uint64_t value = 0;
    for (int i = size - 1; i >= size - width; --i) value = value << 8 | bytes[i];
    const std::uint64_t sign = std::uint64_t{1} << (8 * width - 1);
    if (value != sign || width == 8) return {static_cast<std::uint32_t>((value ^ sign) - sign), size};
  }
}

}  // namespace harker
