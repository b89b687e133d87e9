#include "codecs/bitshuffle.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/bitshuffle.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t widest_vector = 64;
using Bytes = hn::CappedTag<std::uint8_t, widest_vector>;
using ByteVector = hn::Vec<Bytes>;

/// One step of an 8 x 8 bit transposition, done in every byte at once.
template <int distance, std::uint8_t low_bits>
HWY_INLINE void swap_bits(ByteVector& a, ByteVector& b) {
  const Bytes bytes;
  const hn::Repartition<std::uint16_t, Bytes> words;
  const auto shifted = hn::BitCast(bytes, hn::ShiftRight<distance>(hn::BitCast(words, a)));
  const auto change = hn::And(hn::Xor(shifted, b), hn::Set(bytes, low_bits));
  b = hn::Xor(b, change);
  a = hn::Xor(a, hn::BitCast(bytes, hn::ShiftLeft<distance>(hn::BitCast(words, change))));
}

template <typename Unit>
HWY_INLINE void interleave(ByteVector& a, ByteVector& b) {
  const hn::Repartition<Unit, Bytes> units;
  const auto first = hn::BitCast(units, a);
  const auto second = hn::BitCast(units, b);
  a = hn::BitCast(Bytes(), hn::InterleaveLower(units, first, second));
  b = hn::BitCast(Bytes(), hn::InterleaveUpper(units, first, second));
}

/// Turns one vector from each of eight bit planes into one byte for each pixel. Run m of 16 pixels of each
/// 128-bit lane ends up in that lane of vector m of `out`.
HWY_INLINE void transpose_planes(const std::uint8_t* planes, std::size_t stride, std::uint8_t* out) {
  const Bytes bytes;
  auto p0 = hn::LoadU(bytes, planes), p1 = hn::LoadU(bytes, planes + stride);
  auto p2 = hn::LoadU(bytes, planes + 2 * stride), p3 = hn::LoadU(bytes, planes + 3 * stride);
  auto p4 = hn::LoadU(bytes, planes + 4 * stride), p5 = hn::LoadU(bytes, planes + 5 * stride);
  auto p6 = hn::LoadU(bytes, planes + 6 * stride), p7 = hn::LoadU(bytes, planes + 7 * stride);
  swap_bits<1, 0x55>(p0, p1), swap_bits<1, 0x55>(p2, p3), swap_bits<1, 0x55>(p4, p5),
      swap_bits<1, 0x55>(p6, p7);
  swap_bits<2, 0x33>(p0, p2), swap_bits<2, 0x33>(p1, p3), swap_bits<2, 0x33>(p4, p6),
      swap_bits<2, 0x33>(p5, p7);
  swap_bits<4, 0x0f>(p0, p4), swap_bits<4, 0x0f>(p1, p5), swap_bits<4, 0x0f>(p2, p6),
      swap_bits<4, 0x0f>(p3, p7);
  interleave<std::uint8_t>(p0, p1), interleave<std::uint8_t>(p2, p3);
  interleave<std::uint8_t>(p4, p5), interleave<std::uint8_t>(p6, p7);
  interleave<std::uint16_t>(p0, p2), interleave<std::uint16_t>(p1, p3);
  interleave<std::uint16_t>(p4, p6), interleave<std::uint16_t>(p5, p7);
  interleave<std::uint32_t>(p0, p4), interleave<std::uint32_t>(p2, p6);
  interleave<std::uint32_t>(p1, p5), interleave<std::uint32_t>(p3, p7);
  const std::size_t n = hn::Lanes(bytes);
  hn::Store(p0, bytes, out), hn::Store(p4, bytes, out + n);
  hn::Store(p2, bytes, out + 2 * n), hn::Store(p6, bytes, out + 3 * n);
  hn::Store(p1, bytes, out + 4 * n), hn::Store(p5, bytes, out + 5 * n);
  hn::Store(p3, bytes, out + 6 * n), hn::Store(p7, bytes, out + 7 * n);
}

HWY_INLINE bool planes_are_empty(const std::uint8_t* planes, std::size_t stride, int count) {
  const Bytes bytes;
  auto any = hn::Zero(bytes);
  HWY_UNROLL(8)
  for (int plane = 0; plane < count; ++plane) any = hn::Or(any, hn::LoadU(bytes, planes + plane * stride));
  return hn::AllTrue(bytes, hn::Eq(any, hn::Zero(bytes)));
}

/// Joins the lowest `used` transposed bytes of each pixel, and marks those above `largest` as invalid.
template <int used, bool may_be_invalid>
HWY_INLINE void widen(const std::uint8_t* transposed, std::int32_t largest, std::int32_t* pixels) {
  const hn::CappedTag<std::int32_t, 16> ints;
  const hn::Rebind<std::uint8_t, decltype(ints)> narrow;
  const std::size_t n = hn::Lanes(Bytes());
  HWY_UNROLL(32)
  for (std::size_t i = 0; i < 8 * n; i += hn::Lanes(ints)) {
    const std::uint8_t* from = transposed + i / 16 % 8 * n + i / 128 * 16 + i % 16;
    auto value = hn::PromoteTo(ints, hn::LoadU(narrow, from));
    for (int byte = 1; byte < used; ++byte)
      value = hn::Or(
          value, hn::ShiftLeftSame(hn::PromoteTo(ints, hn::LoadU(narrow, from + byte * 8 * n)), 8 * byte));
    if constexpr (may_be_invalid)
      value = hn::Or(value, hn::VecFromMask(ints, hn::Gt(value, hn::Set(ints, largest))));
    hn::StoreU(value, ints, pixels + i);
  }
}

template <int size>
void unshuffle_as(const std::uint8_t* planes, std::size_t count, std::int32_t largest, std::int32_t* pixels) {
  const std::size_t n = hn::Lanes(Bytes());
  const std::size_t stride = count / 8;
  HWY_ALIGN_MAX std::uint8_t transposed[widest_vector * 8 * size];
  for (std::size_t at = 0; at < stride; at += n) {
    transpose_planes(planes + at, stride, transposed);
    // Nearly every run of pixels holds counts below 256 alone.
    if (size > 1 && planes_are_empty(planes + 8 * stride + at, stride, 8 * (size - 1))) {
      widen<1, false>(transposed, largest, pixels + 8 * at);
      continue;
    }
    for (int byte = 1; byte < size; ++byte)
      transpose_planes(planes + byte * 8 * stride + at, stride, transposed + byte * 8 * n);
    widen<size, true>(transposed, largest, pixels + 8 * at);
  }
}

void unshuffle(const std::uint8_t* planes, std::size_t count, PixelType type, std::int32_t* pixels) {
  if (type.bytes == 1) return unshuffle_as<1>(planes, count, largest_count(type), pixels);
  if (type.bytes == 2) return unshuffle_as<2>(planes, count, largest_count(type), pixels);
  unshuffle_as<4>(planes, count, largest_count(type), pixels);
}

}  // namespace
}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(unshuffle);

void unshuffle_bits(const std::uint8_t* planes, std::size_t count, PixelType type, std::int32_t* pixels) {
  HWY_DYNAMIC_DISPATCH(unshuffle)(planes, count, type, pixels);
}

}  // namespace harker
#endif
