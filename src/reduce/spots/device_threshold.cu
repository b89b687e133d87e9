#include "reduce/spots/device_threshold.hpp"

#include "compute/launch.hpp"
#include "compute/team_lanes.hpp"
// After the lanes that it is written in.
#include "reduce/spots/tile_lanes.hpp"

namespace harker {
namespace {

constexpr int tile_height = FrameReader::band_rows;

struct AddToBackground {
  FrameBatch frames;
  std::int32_t* background;

  HARKER_HOST_DEVICE void operator()(std::size_t pixel) const {
    std::int32_t sum = background[pixel];
    for (int i = 0; i < frames.count; ++i)
      if (frames.lost[i] == 0) sum += std::clamp(frames.frame(i)[pixel], -1, +largest_summed);
    background[pixel] = sum;
  }
};

struct Found {
  int frame = 0;
  StrongPixel pixel;
};

struct ThresholdTile {
  FrameBatch frames;
  float pedestal;
  int columns;
  int rows;
  std::span<Found> found;  ///< in any order; those that do not fit are only counted
  std::uint32_t* found_count;

  HARKER_HOST_DEVICE void operator()(team_lanes::LaneTeam team) const {
    const auto tile = static_cast<int>(team.index());
    const int frame = tile / (columns * rows);
    if (frames.lost[frame] != 0) return;
    const int left = tile % columns * tile_width;
    const int top = tile / columns % rows * tile_height;
    const Band band{top, std::min(frames.height - top, +tile_height), frames.width,
                    frames.frame(frame) + top * frames.width};
    const team_lanes::TileLevel level = team_lanes::tile_level(band, pedestal, left);
    if (level.highest <= level.threshold) return;
    team.each(tile_width * band.rows, [&](int i) {
      const int x = left + i % tile_width;
      const int at = i / tile_width * band.width + x;
      if (x >= band.width || band.pixels[at] <= level.threshold) return;
      const std::uint32_t place = atomic_add(*found_count, 1);
      if (place < found.size())
        found[place] = {frame,
                        {static_cast<std::uint32_t>(top * band.width + at), band.pixels[at] - level.mean}};
    });
  }
};

}  // namespace

void threshold_batch(Device& device, const FrameBatch& frames, float pedestal,
                     std::span<std::vector<StrongPixel>> strong, std::int32_t* background) {
  const std::size_t pixels = std::size_t{1} * frames.width * frames.height;
  for_each_item(device, pixels, AddToBackground{frames, background});
  const int columns = (frames.width + tile_width - 1) / tile_width;
  const int rows = (frames.height + tile_height - 1) / tile_height;
  constexpr std::size_t pixels_per_strong_one = 200;  // as a rule; with more, the work is done again
  DeviceArray<Found> found(device, pixels * frames.count / pixels_per_strong_one);
  DeviceArray<std::uint32_t> count(device, 1);
  for (bool fitted = false; !fitted;) {
    count.set_to_zero();
    for_each_team<most_lanes>(device, std::size_t{1} * columns * rows * frames.count, 0,
                              ThresholdTile{frames, pedestal, columns, rows, found.span(), count.data()});
    const std::size_t size = count.download().front();
    fitted = size <= found.size();
    found.resize(size);
  }
  for (const Found& each : found.download()) strong[each.frame].push_back(each.pixel);
}

}  // namespace harker
