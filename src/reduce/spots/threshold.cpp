#include "reduce/spots/threshold.hpp"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reduce/spots/threshold.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int tile_width = 32;
constexpr std::int32_t largest_summed = 1 << 20;  // so that two thousand frames cannot overflow
using Ints = hn::CappedTag<std::int32_t, tile_width>;
using Floats = hn::Rebind<float, Ints>;

struct TileLevel {
  float mean = 0;
  std::int32_t threshold = 0;
  std::int32_t highest = 0;  ///< of all pixels, clipped or not
};

/// Calls `visit(pixels, offset, lanes)` for the vectors of a tile. Lanes beyond the band's edge are invalid.
template <typename Visit>
HWY_INLINE void for_each_vector(const Band& band, int left, const Visit& visit) {
  const Ints ints;
  const auto lanes = static_cast<int>(hn::Lanes(ints));
  for (int x = left; x < std::min(left + tile_width, band.width); x += lanes) {
    const auto beyond = hn::VecFromMask(ints, hn::Not(hn::FirstN(ints, band.width - x)));
    const int inside = std::min(lanes, band.width - x);
    for (int at = x; at < band.rows * band.width; at += band.width)
      visit(hn::Or(hn::LoadU(ints, band.pixels + at), beyond), at, inside);
  }
}

/// From the tile's valid pixels up to `ceiling`.
TileLevel tile_level(const Band& band, float pedestal, int left, std::int32_t ceiling) {
  const Ints ints;
  const Floats floats;
  auto count = hn::Zero(ints);
  auto highest = hn::Zero(ints);
  auto sum = hn::Zero(floats);
  auto squares = hn::Zero(floats);
  for_each_vector(band, left, [&](auto pixels, int, int) HWY_ATTR {
    const auto counted =
        hn::AndNot(hn::Gt(pixels, hn::Set(ints, ceiling)), hn::Gt(pixels, hn::Set(ints, -1)));
    const auto values = hn::ConvertTo(floats, hn::IfThenElseZero(counted, pixels));
    count = hn::Sub(count, hn::VecFromMask(ints, counted));
    highest = hn::Max(highest, pixels);
    sum = hn::Add(sum, values);
    squares = hn::MulAdd(values, values, squares);
  });
  const auto n = static_cast<float>(std::max(1, hn::ReduceSum(ints, count)));
  const float mean = hn::ReduceSum(floats, sum) / n;
  const float variance = std::max({0.0F, mean - pedestal, hn::ReduceSum(floats, squares) / n - mean * mean});
  // The constant allows for the skew of a Poisson distribution at low counts.
  const float threshold = std::min(mean + 3.5F * std::sqrt(variance) + 1.5F, 2e9F);
  return {mean, static_cast<std::int32_t>(threshold), hn::ReduceMax(ints, highest)};
}

void threshold(const Band& band, float pedestal, std::vector<StrongPixel>& strong, std::int32_t* background) {
  const Ints ints;
  const auto zero = static_cast<std::int32_t>(pedestal);
  const auto first_index = static_cast<std::uint32_t>(band.first_row * band.width);
  for (int left = 0; left < band.width; left += tile_width) {
    TileLevel level = tile_level(band, pedestal, left, INT32_MAX);
    // A pixel or two just over the threshold hardly move it; real spots do, and are clipped away.
    for (int pass = 0, clipped = level.highest;
         pass < 2 && clipped - zero > 2 * std::int64_t{level.threshold - zero}; ++pass) {
      clipped = level.threshold;
      level = tile_level(band, pedestal, left, clipped);
    }
    const auto limit = hn::Set(ints, level.threshold);
    for_each_vector(band, left, [&](auto pixels, int at, int inside) HWY_ATTR {
      const auto clipped = hn::Max(hn::Min(pixels, hn::Set(ints, largest_summed)), hn::Set(ints, -1));
      hn::StoreN(hn::Add(hn::LoadN(ints, background + at, inside), clipped), ints, background + at, inside);
      if (hn::AllFalse(ints, hn::Gt(pixels, limit))) return;
      for (int i = at; i < at + inside; ++i)
        if (band.pixels[i] > level.threshold)
          strong.push_back({first_index + i, band.pixels[i] - level.mean});
    });
  }
}

}  // namespace
}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(threshold);

void threshold_band(const Band& band, float pedestal, std::vector<StrongPixel>& strong,
                    std::int32_t* background) {
  HWY_DYNAMIC_DISPATCH(threshold)(band, pedestal, strong, background);
}

}  // namespace harker
#endif
