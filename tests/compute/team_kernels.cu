#include "compute/launch.hpp"
#include "compute/team_kernels.hpp"

namespace harker::testing {
namespace {

struct SumMirroredRow {
  const float* values;
  int length;
  float* sums;

  template <int size>
  HARKER_HOST_DEVICE void operator()(Team<size> team) const {
    auto* mirrored = team.template scratch<float>();
    team.each(length, [&](int i) { mirrored[length - 1 - i] = values[team.index() * length + i]; });
    const auto sum = team.template sum<float>(length / 2, [&](int i) { return mirrored[2 * i]; });
    team.once([&] { sums[team.index()] = sum; });
  }
};

}  // namespace

std::vector<float> sum_mirrored_rows(Device& device, std::span<const float> values, int length) {
  const std::size_t rows = values.size() / length;
  const std::size_t scratch = length * sizeof(float);
  const DeviceArray<float> input(device, values);
  const DeviceArray<float> sums(device, 3 * rows);
  for_each_team<8>(device, rows, scratch, SumMirroredRow{input.data(), length, sums.data()});
  for_each_team<32>(device, rows, scratch, SumMirroredRow{input.data(), length, sums.data() + rows});
  for_each_team<128>(device, rows, scratch, SumMirroredRow{input.data(), length, sums.data() + 2 * rows});
  return sums.download();
}

}  // namespace harker::testing
