#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace harker {

// CBF's byte-offset compression: each pixel is its difference from the one before, in one byte, or after an
// escape (the most negative value of the last width) in 2, 4 or 8 (International Tables G, section 2.3).

/// Fills `pixels` from the front of `bytes`, and advances `bytes` and `previous` past them.
/// Throws DamagedPixels if the bytes run out.
void decode_byte_offset(std::string_view& bytes, std::int32_t& previous, std::span<std::int32_t> pixels);

std::string encode_byte_offset(std::span<const std::int32_t> pixels);

}  // namespace harker
