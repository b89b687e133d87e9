#pragma once

#include <optional>
#include <vector>

#include "codecs/encoded_pixels.hpp"

namespace harker {

/// A piece of a byte-offset stream has this many pixels.
inline constexpr int byte_offset_piece = 64;
/// Bitshuffle's default, which is what a team's scratch memory holds.
inline constexpr std::size_t largest_shuffled_piece = 8192;

/// Where the pieces of an encoded frame start, so that they can be decoded side by side.
struct Pieces {
  std::uint32_t pixels_each = 0;      ///< the last one may have fewer
  std::vector<std::uint32_t> starts;  ///< in bytes, and then where the last one ends
};

/// Nothing if the codec has no small pieces. Throws DamagedPixels if they do not fit in the bytes. Pixels
/// that bitshuffle leaves as they are follow its last piece.
std::optional<Pieces> find_pieces(const EncodedPixels& encoded, std::size_t pixel_count);

}  // namespace harker
