#include "codecs/device_decode.hpp"

#include <algorithm>

#include "codecs/byte_offset_step.hpp"
#include "codecs/filter_framing.hpp"
#include "codecs/pieces.hpp"
#include "compute/launch.hpp"
#include "compute/scan.hpp"

namespace harker {
namespace {

using Warp = Team<warp_size>;

/// One store's worth of pixels.
struct alignas(16) FourPixels {
  std::array<std::int32_t, 4> values;
};

HARKER_HOST_DEVICE void store_four(const FourPixels& four, std::int32_t* to) {
#ifdef __CUDA_ARCH__
  *reinterpret_cast<int4*>(to) = {four.values[0], four.values[1], four.values[2], four.values[3]};
#else
  std::memcpy(to, &four, sizeof four);
#endif
}

HARKER_HOST_DEVICE std::int32_t with_lift(std::uint32_t bits, PixelType type) {
  return type.lift != 0 ? lifted(static_cast<std::int32_t>(bits), type) : static_cast<std::int32_t>(bits);
}

HARKER_HOST_DEVICE std::int32_t pixel_of(std::uint32_t stored, PixelType type) {
  return with_lift(static_cast<std::int32_t>(stored) > largest_count(type) ? ~0U : stored, type);
}

/// Repeats what lies `offset` bytes before `to`. A match may be longer than its offset.
HARKER_HOST_DEVICE void copy_match(Warp team, std::uint8_t* block, int to, int offset, int size) {
  const std::uint8_t* from = block + to - offset;
  if (size <= offset) return team.each(size, [&](int i) { block[to + i] = from[i]; });
  if (offset > 4 || offset == 3 || size < 4 * warp_size)
    return team.each(size, [&](int i) { block[to + i] = from[i % offset]; });
  // Empty bit planes, which are most of a block, go a word at a time. The last word may run over.
  const int head = -to & 3;
  std::uint32_t word = 0;
  for (int i = 0; i < 4; ++i) word |= std::uint32_t{from[(head + i) & (offset - 1)]} << 8 * i;
  team.each(head, [&](int i) { block[to + i] = from[i & (offset - 1)]; });
  auto* words = reinterpret_cast<std::uint32_t*>(block + to + head);
  team.each((size - head + 3) / 4, [&](int i) { words[i] = word; });
}

/// LZ4's block format: runs of literal bytes, each but the last followed by a match. False if the bytes do
/// not give exactly `size`.
HARKER_HOST_DEVICE bool expand_lz4(Warp team, const std::uint8_t* bytes, int byte_count, std::uint8_t* block,
                                   int size) {
  int at = 0;
  const auto length = [&](int value) {
    for (bool more = value == 15; more && at < byte_count && value <= size; ++at)
      value += bytes[at], more = bytes[at] == 255;
    return value;
  };
  for (int done = 0; at < byte_count;) {
    const int token = bytes[at++];
    const int literals = length(token >> 4);
    if (literals > byte_count - at || literals > size - done) return false;
    team.each(literals, [&](int i) { block[done + i] = bytes[at + i]; });
    at += literals, done += literals;
    if (byte_count - at < 2) return at == byte_count && done == size;
    const int offset = bytes[at] | bytes[at + 1] << 8;
    at += 2;
    const int matched = 4 + length(token & 15);
    if (offset == 0 || offset > done || matched > size - done) return false;
    copy_match(team, block, done, offset, matched);
    done += matched;
  }
  return false;
}

/// One byte of each of four pixels, from half a byte of each of eight bit planes.
HARKER_HOST_DEVICE std::uint32_t unshuffle_four(const std::uint8_t* planes, int stride, int shift) {
  constexpr std::uint32_t spread = 0x00204081;  // moves bit n to bit 8 n, among others
  std::uint32_t bytes = 0;
  for (int plane = 0; plane < 8; ++plane)
    bytes |= ((planes[plane * stride] >> shift & 15U) * spread & 0x01010101) << plane;
  return bytes;
}

struct DecodeShuffledPiece {
  const UploadedFrame* frames;
  std::uint32_t teams_per_frame;
  DecodedFrames decoded;

  HARKER_HOST_DEVICE void operator()(Warp team) const {
    const auto number = static_cast<std::uint32_t>(team.index()) / teams_per_frame;
    const auto piece = static_cast<std::uint32_t>(team.index()) % teams_per_frame;
    const UploadedFrame frame = frames[number];
    if (frame.codec != Codec::BitshuffleLz4 || piece > frame.piece_count) return;
    std::int32_t* pixels = decoded.pixels + number * decoded.stride;
    const std::uint8_t* bytes = frame.bytes + frame.starts[piece];
    const std::size_t shuffled = decoded.pixel_count / 8 * 8;
    const int width = frame.type.bytes;
    if (piece == frame.piece_count)
      return team.each(static_cast<int>(decoded.pixel_count % 8), [&](int i) {
        std::uint32_t stored = 0;
        for (int byte = 0; byte < width; ++byte) stored |= std::uint32_t{bytes[i * width + byte]} << 8 * byte;
        pixels[shuffled + i] = pixel_of(stored, frame.type);
      });

    const std::size_t first = std::size_t{piece} * frame.pixels_each;
    const auto count = static_cast<int>(std::min<std::size_t>(frame.pixels_each, shuffled - first));
    auto* block = team.scratch<std::uint8_t>();
    if (!expand_lz4(team, bytes + block_header_bytes,
                    static_cast<int>(frame.starts[piece + 1] - frame.starts[piece] - block_header_bytes),
                    block, count * width))
      return team.once([&] { decoded.lost[number] = 1; });

    // Nearly every block holds counts below 256 alone.
    const auto* high_planes = team.scratch<std::uint32_t>(count);
    const bool is_low = team.reduce(
                            count * (width - 1) / 4, 0U, [&](int i) { return high_planes[i]; },
                            [](std::uint32_t a, std::uint32_t b) { return a | b; }) == 0;
    team.each(count / 4, [&](int i) {
      std::array<std::uint32_t, 4> stored{};
      for (int byte = 0; byte < (is_low ? 1 : width); ++byte) {
        const std::uint32_t four = unshuffle_four(block + byte * count + i / 2, count / 8, i % 2 * 4);
        for (int j = 0; j < 4; ++j) stored[j] |= (four >> 8 * j & 255) << 8 * byte;
      }
      FourPixels four{};
      for (int j = 0; j < 4; ++j) four.values[j] = pixel_of(stored[j], frame.type);
      store_four(four, pixels + first + 4 * i);
    });
  }
};

/// Runs twice: first for the sum of each piece's steps, and then, from the sums before it, for its pixels.
struct DecodeByteOffsetPiece {
  UploadedFrame frame;
  std::uint32_t* sums;
  std::int32_t* pixels;  ///< null the first time

  HARKER_HOST_DEVICE void operator()(std::size_t piece) const {
    const std::size_t first = piece * byte_offset_piece;
    const std::uint32_t end = frame.starts[piece + 1];
    std::uint32_t value = pixels != nullptr ? sums[piece] : 0;
    for (std::uint32_t at = frame.starts[piece], done = 0; at < end; done += 4) {
      FourPixels four{};
      for (std::int32_t& pixel : four.values) {
        const ByteOffsetStep step = byte_offset_step(frame.bytes + at, end - at);
        at += step.size;
        pixel = with_lift(value += step.difference, frame.type);
      }
      if (pixels != nullptr) store_four(four, pixels + first + done);
    }
    if (pixels == nullptr) sums[piece] = value;
  }
};

struct MaskRun {
  std::span<const PixelRun> runs;
  DecodedFrames decoded;

  HARKER_HOST_DEVICE void operator()(Warp team) const {
    const PixelRun run = runs[team.index() % runs.size()];
    std::int32_t* pixels = decoded.pixels + team.index() / runs.size() * decoded.stride + run.begin;
    team.each(static_cast<int>(run.size), [&](int i) { pixels[i] = -1; });
  }
};

}  // namespace

void decode_frames(Device& device, std::span<const UploadedFrame> frames, const DecodedFrames& decoded) {
  std::uint32_t teams_per_frame = 0;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    const UploadedFrame& frame = frames[i];
    std::int32_t* pixels = decoded.pixels + i * decoded.stride;
    if (frame.bytes == nullptr) {
      device.fill(decoded.lost + i, 1, sizeof *decoded.lost);
    } else if (frame.codec == Codec::BitshuffleLz4) {
      teams_per_frame = std::max(teams_per_frame, frame.piece_count + 1);
    } else if (frame.codec == Codec::ByteOffset) {
      const DeviceArray<std::uint32_t> sums(device, frame.piece_count);
      for_each_item(device, sums.size(), DecodeByteOffsetPiece{frame, sums.data(), nullptr});
      exclusive_scan(device, sums.span());
      for_each_item(device, sums.size(), DecodeByteOffsetPiece{frame, sums.data(), pixels});
    } else {
      device.copy(pixels, frame.bytes, decoded.pixel_count * sizeof *pixels);
    }
  }
  const DeviceArray<UploadedFrame> on_device(device, frames);
  for_each_team<warp_size>(device, teams_per_frame * frames.size(),
                           largest_shuffled_piece + sizeof(std::uint32_t),
                           DecodeShuffledPiece{on_device.data(), teams_per_frame, decoded});
}

void mask_frames(Device& device, std::span<const PixelRun> runs, const DecodedFrames& decoded,
                 std::size_t frame_count) {
  for_each_team<warp_size>(device, runs.size() * frame_count, 0, MaskRun{runs, decoded});
}

}  // namespace harker
