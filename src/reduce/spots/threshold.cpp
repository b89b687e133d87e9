#include "reduce/spots/threshold.hpp"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reduce/spots/threshold.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
#include "compute/simd_lanes.hpp"
// After the lanes that it is written in.
#include "reduce/spots/tile_lanes.hpp"

namespace harker::HWY_NAMESPACE {
namespace {

void threshold(const Band& band, float pedestal, std::vector<StrongPixel>& strong, std::int32_t* background) {
  const auto first_index = static_cast<std::uint32_t>(band.first_row * band.width);
  for (int left = 0; left < band.width; left += tile_width) {
    const TileLevel level = tile_level(band, pedestal, left);
    for (int x = left; x < std::min(left + tile_width, band.width); x += lanes()) {
      const int inside = std::min(lanes(), band.width - x);
      for (int at = x; at < band.rows * band.width; at += band.width) {
        const Ints pixels = load(band.pixels + at);
        const Ints clipped = larger(smaller(pixels, all(largest_summed)), all(-1));
        hn::StoreN(hn::LoadN(IntTag(), background + at, inside) + clipped, IntTag(), background + at, inside);
        if (count(less(all(level.threshold), pixels)) == 0) continue;
        for (int i = at; i < at + inside; ++i)
          if (band.pixels[i] > level.threshold)
            strong.push_back({first_index + i, band.pixels[i] - level.mean});
      }
    }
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
