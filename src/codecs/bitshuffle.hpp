#pragma once

#include <cstddef>
#include <cstdint>

#include "codecs/encoded_pixels.hpp"

namespace harker {

/// Undoes the bit transposition of one block (Masui et al. 2015, Astron. Comput. 12, 181), giving a negative
/// number for an invalid pixel. `count` is a multiple of 8. Both buffers need decode_slack.
void unshuffle_bits(const std::uint8_t* planes, std::size_t count, PixelType type, std::int32_t* pixels);

}  // namespace harker
