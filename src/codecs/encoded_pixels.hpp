#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string_view>

namespace harker {

enum class Codec {
  Raw,              ///< little-endian integers
  CcdLittleEndian,  ///< 16 bits, all of them counts; a pixel that is 0 is invalid
  CcdBigEndian,
  ByteOffset,     ///< CBF's x-CBF_BYTE_OFFSET
  BitshuffleLz4,  ///< HDF5 filter 32008
  Lz4,            ///< HDF5 filter 32004
};

struct PixelType {
  int bytes = 4;  ///< 1, 2 or 4
  bool is_signed = true;
};

/// Detectors mark an invalid pixel by setting all its bits, or by a negative value. Read as unsigned, both
/// lie above this.
constexpr std::int32_t largest_count(PixelType type) {
  const std::uint32_t all_ones = ~0U >> (32 - 8 * type.bytes);
  return static_cast<std::int32_t>(type.is_signed || type.bytes == 4 ? all_ones / 2 : all_ones - 1);
}

/// A frame's pixels as the detector stored them.
struct EncodedPixels {
  Codec codec = Codec::Raw;
  PixelType type;
  std::string_view bytes;
};

/// The bytes do not decode to the pixels that were announced.
class DamagedPixels : public std::runtime_error {
 public:
  DamagedPixels() : std::runtime_error("the pixel data are damaged or cut short") {}
};

/// Vector loops may touch this many elements past the end of their work; buffers leave room for it.
inline constexpr std::size_t decode_slack = 512;

}  // namespace harker
