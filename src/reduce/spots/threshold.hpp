#pragma once

#include <cstdint>
#include <vector>

#include "compute/lane_count.hpp"
#include "compute/portable.hpp"
#include "crystal/frames.hpp"

namespace harker {

inline constexpr int tile_width = 32;
/// A pixel adds no more to the background, so that two thousand frames cannot overflow.
inline constexpr std::int32_t largest_summed = 1 << 20;

struct StrongPixel {
  std::uint32_t index = 0;  ///< in the frame's array
  float signal = 0;         ///< counts above the background
};

/// Appends, in no particular order, the pixels that stand out from their tile of the band, whose mean and
/// variance are taken with spots clipped; Poisson noise passes about twice in 10,000 pixels.
/// Adds the band to `background`; an invalid pixel adds -1.
void threshold_band(const Band& band, float pedestal, std::vector<StrongPixel>& strong,
                    std::int32_t* background);

}  // namespace harker
