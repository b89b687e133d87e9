#include "codecs/byte_offset.hpp"

#include <limits>

#include "codecs/byte_offset_step.hpp"
#include "codecs/encoded_pixels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/byte_offset.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Decodes up to `count` one-byte differences as running sums, stopping at an escape or where fewer than 16
/// are left. Returns how many it decoded.
std::size_t decode_small_steps(const std::int8_t* steps, std::size_t count, std::int32_t previous,
                               std::int32_t* pixels) {
  const hn::Full128<std::int8_t> bytes;
  const hn::Full128<std::int16_t> words;
  const hn::Full128<std::int32_t> ints;
  auto carry = hn::Set(ints, previous);
  std::size_t done = 0;
  for (; done + 16 <= count; done += 16) {
    for (std::size_t at = done; at < done + 16; at += 8) {
      auto sums = hn::PromoteTo(words, hn::LoadU(hn::Full64<std::int8_t>(), steps + at));
      sums = hn::Add(sums, hn::ShiftLeftLanes<1>(words, sums));
      sums = hn::Add(sums, hn::ShiftLeftLanes<2>(words, sums));
      sums = hn::Add(sums, hn::ShiftLeftLanes<4>(words, sums));
      const auto upper = hn::PromoteUpperTo(ints, sums);
      hn::StoreU(hn::Add(carry, hn::PromoteLowerTo(ints, sums)), ints, pixels + at);
      hn::StoreU(hn::Add(carry, upper), ints, pixels + at + 4);
      carry = hn::Add(carry, hn::Broadcast<3>(upper));
    }
    const auto escape =
        hn::FindFirstTrue(bytes, hn::Eq(hn::LoadU(bytes, steps + done), hn::Set(bytes, -128)));
    if (escape >= 0) return done + escape;
  }
  return done;
}

}  // namespace
}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(decode_small_steps);

namespace {

template <typename Integer, typename... Wider>
void put_step(std::string& bytes, std::int64_t step) {
  const bool fits = std::abs(step) <= std::numeric_limits<Integer>::max();
  const Integer stored = fits ? static_cast<Integer>(step) : std::numeric_limits<Integer>::min();
  bytes.append(reinterpret_cast<const char*>(&stored), sizeof stored);
  if constexpr (sizeof...(Wider) > 0) {
    if (!fits) put_step<Wider...>(bytes, step);
  }
}

}  // namespace

void decode_byte_offset(std::string_view& bytes, std::int32_t& previous, std::span<std::int32_t> pixels) {
  const auto small_steps = HWY_DYNAMIC_POINTER(decode_small_steps);
  for (std::size_t done = 0; done < pixels.size();) {
    const std::size_t run =
        small_steps(reinterpret_cast<const std::int8_t*>(bytes.data()),
                    std::min(bytes.size(), pixels.size() - done), previous, &pixels[done]);
    bytes.remove_prefix(run);
    done += run;
    if (run > 0) previous = pixels[done - 1];
    if (done == pixels.size()) break;
    const auto [step, size] =
        byte_offset_step(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
    if (size == 0) throw DamagedPixels();
    bytes.remove_prefix(size);
    pixels[done++] = previous = static_cast<std::int32_t>(static_cast<std::uint32_t>(previous) + step);
  }
}

std::string encode_byte_offset(std::span<const std::int32_t> pixels) {
  std::string bytes;
  std::int64_t previous = 0;
  for (const std::int32_t pixel : pixels) {
    put_step<std::int8_t, std::int16_t, std::int32_t, std::int64_t>(bytes, pixel - previous);
    previous = pixel;
  }
  return bytes;
}

}  // namespace harker
#endif
