// The threshold of a tile. It is included after threshold.hpp and one kind of lanes, once for each
// instruction set and once for the card, so it has no guard.

namespace harker::HARKER_LANES {

struct TileLevel {
  float mean = 0;
  std::int32_t threshold = 0;
  std::int32_t highest = 0;  ///< of all pixels, clipped or not
};

/// From the tile's valid pixels up to `ceiling`.
HARKER_HOST_DEVICE inline TileLevel level_up_to(const Band& band, float pedestal, int left,
                                                std::int32_t ceiling) {
  Ints counted = all(0);
  Ints peak = all(0);
  Floats sum = all(0.0F);
  Floats squares = all(0.0F);
  for (int x = left; x < std::min(left + tile_width, band.width); x += lanes()) {
    const Ints beyond = all_bits(less(all(band.width - 1), counting_from(x)));
    for (int at = x; at < band.rows * band.width; at += band.width) {
      const Ints pixels = load(band.pixels + at) | beyond;
      const Mask counts = but_not(less(all(-1), pixels), less(all(ceiling), pixels));
      const Floats values = to_floats(zero_unless(counts, pixels));
      counted = counted - all_bits(counts);
      peak = larger(peak, pixels);
      sum = sum + values;
      squares = mul_add(values, values, squares);
    }
  }
  const auto n = static_cast<float>(std::max(1, total(counted)));
  const float mean = total(sum) / n;
  const float variance = std::max(std::max(0.0F, mean - pedestal), total(squares) / n - mean * mean);
  // The constant allows for the skew of a Poisson distribution at low counts.
  const float threshold = std::min(mean + 3.5F * std::sqrt(variance) + 1.5F, 2e9F);
  return {mean, static_cast<std::int32_t>(threshold), highest(peak)};
}

HARKER_HOST_DEVICE inline TileLevel tile_level(const Band& band, float pedestal, int left) {
  const auto zero = static_cast<std::int64_t>(pedestal);
  TileLevel level = level_up_to(band, pedestal, left, INT32_MAX);
  // A pixel or two just over the threshold hardly move it; real spots do, and are clipped away.
  for (int pass = 0, clipped = level.highest; pass < 2 && clipped - zero > 2 * (level.threshold - zero);
       ++pass) {
    clipped = level.threshold;
    level = level_up_to(band, pedestal, left, clipped);
  }
  return level;
}

}  // namespace harker::HARKER_LANES
