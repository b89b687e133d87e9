#include "codecs/pieces.hpp"

#include <algorithm>

#include "codecs/byte_offset_step.hpp"
#include "codecs/filter_framing.hpp"

namespace harker {
namespace {

std::optional<Pieces> shuffled_pieces(const EncodedPixels& encoded, std::size_t pixel_count) {
  std::string_view rest = encoded.bytes;
  const std::size_t block_pixels = take_shuffle_header(rest, pixel_count, encoded.type);
  if (block_pixels * encoded.type.bytes > largest_shuffled_piece) return {};
  Pieces pieces{static_cast<std::uint32_t>(block_pixels)};
  for (std::size_t done = 0; done < pixel_count / 8 * 8; done += block_pixels) {
    pieces.starts.push_back(encoded.bytes.size() - rest.size());
    take_block(rest);
  }
  pieces.starts.push_back(encoded.bytes.size() - rest.size());
  take(rest, pixel_count % 8 * encoded.type.bytes);
  return pieces;
}

/// Between escapes a byte is a pixel, so only the escapes have to be looked at.
Pieces byte_offset_pieces(std::string_view bytes, std::size_t pixel_count) {
  Pieces pieces{byte_offset_piece};
  pieces.starts.reserve(pixel_count / byte_offset_piece + 2);
  std::size_t at = 0;
  for (std::size_t pixel = 0; pixel < pixel_count;) {
    // Plain bytes, and then one step of any width.
    const std::size_t plain = std::min(bytes.substr(at).find('\x80'), pixel_count - 1 - pixel);
    if (at + plain >= bytes.size()) throw DamagedPixels();
    for (std::size_t next = pieces.starts.size() * byte_offset_piece; next <= pixel + plain;
         next += byte_offset_piece)
      pieces.starts.push_back(at + next - pixel);
    at += plain;
    const int size =
        byte_offset_step(reinterpret_cast<const std::uint8_t*>(&bytes[at]), bytes.size() - at).size;
    if (size == 0) throw DamagedPixels();
    at += size;
    pixel += plain + 1;
  }
  pieces.starts.push_back(at);
  return pieces;
}

}  // namespace

std::optional<Pieces> find_pieces(const EncodedPixels& encoded, std::size_t pixel_count) {
  if (encoded.bytes.size() > UINT32_MAX) return {};
  if (encoded.codec == Codec::BitshuffleLz4) return shuffled_pieces(encoded, pixel_count);
  if (encoded.codec == Codec::ByteOffset) return byte_offset_pieces(encoded.bytes, pixel_count);
  return {};
}

}  // namespace harker
