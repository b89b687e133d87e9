#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string_view>

namespace harker {

enum class Codec {
  Raw,              ///< little-endian integers
  CcdLittleEndian,  ///< 16 bits, all of them counts; a pixel that is 0 is invalid
  CcdBigEndian,
  ByteOffset,      ///< CBF's x-CBF_BYTE_OFFSET
  BitshuffleLz4,   ///< HDF5 filter 32008
  BitshuffleZstd,  ///< HDF5 filter 32008 with its other compressor
  Lz4,             ///< HDF5 filter 32004
  Deflate,         ///< HDF5's gzip filter
};

struct PixelType {
  int bytes = 4;  ///< 1, 2 or 4
  bool is_signed = true;
  /// Where small negative values are measurements, as a JUNGFRAU's are, this is added to every pixel by
  /// `lifted`, so that only what lies further below zero is invalid.
  int lift = 0;
};

/// Detectors mark an invalid pixel by setting all its bits, or by a negative value. Read as unsigned, both
/// lie above this.
constexpr std::int32_t largest_count(PixelType type) {
  const std::uint32_t all_ones = ~0U >> (32 - 8 * type.bytes);
  const bool negative_is_invalid = type.is_signed && type.lift == 0;
  return static_cast<std::int32_t>(negative_is_invalid || type.bytes == 4 ? all_ones / 2 : all_ones - 1);
}

/// The last step in decoding a type that has a lift; `bits` holds the stored value in its low bytes.
constexpr std::int32_t lifted(std::int32_t bits, PixelType type) {
  const int unused = 32 - 8 * type.bytes;
  return std::min(bits << unused >> unused, INT32_MAX - type.lift) + type.lift;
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
