#include "compute/launch.hpp"
#include "compute/scan.hpp"

namespace harker {
namespace {

constexpr int team_size = 256;
constexpr std::size_t piece_size = 4096;

struct Pieces {
  std::span<std::uint32_t> values;

  [[nodiscard]] HARKER_HOST_DEVICE std::uint32_t* start(std::size_t piece) const {
    return values.data() + piece * piece_size;
  }
  [[nodiscard]] HARKER_HOST_DEVICE int size(std::size_t piece) const {
    return static_cast<int>(std::min(values.size() - piece * piece_size, +piece_size));
  }
};

struct SumPieces {
  Pieces pieces;
  std::uint32_t* sums;

  HARKER_HOST_DEVICE void operator()(Team<team_size> team) const {
    const std::uint32_t* values = pieces.start(team.index());
    const auto sum = team.sum<std::uint32_t>(pieces.size(team.index()), [&](int i) { return values[i]; });
    team.once([&] { sums[team.index()] = sum; });
  }
};

struct ScanPieces {
  Pieces pieces;
  const std::uint32_t* sums_before;  ///< null if there is one piece

  HARKER_HOST_DEVICE void operator()(Team<team_size> team) const {
    std::uint32_t* values = pieces.start(team.index());
    const std::uint32_t start = sums_before != nullptr ? sums_before[team.index()] : 0;
    team.scan(
        pieces.size(team.index()), [&](int i) { return values[i]; },
        [&](int i, std::uint32_t before) { values[i] = start + before; });
  }
};

}  // namespace

void exclusive_scan(Device& device, std::span<std::uint32_t> values) {
  const std::size_t count = (values.size() + piece_size - 1) / piece_size;
  const DeviceArray<std::uint32_t> sums(device, count > 1 ? count : 0);
  if (count > 1) {
    for_each_team<team_size>(device, count, 0, SumPieces{{values}, sums.data()});
    exclusive_scan(device, sums.span());
  }
  for_each_team<team_size>(device, count, 0, ScanPieces{{values}, sums.data()});
}

}  // namespace harker
