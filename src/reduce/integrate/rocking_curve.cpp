#include "reduce/integrate/rocking_curve.hpp"

#include <algorithm>
#include <cmath>

#include "base/units.hpp"
#include "reduce/integrate/box_kernels.hpp"

namespace harker {
namespace {

constexpr int table_steps = 512;
constexpr float steps_per_sigma = table_steps / (2 * foreground_sigmas);

std::array<RockingIntegrals, table_steps + 2> make_table() {
  constexpr std::array<double, rocking_count> widths{1.7, 1, 0.6};
  const auto area = [](double t) { return static_cast<float>(std::erf(t / std::numbers::sqrt2) / 2); };
  std::array<RockingIntegrals, table_steps + 2> table{};
  for (std::size_t i = 0; i < table.size(); ++i) {
    const float t = static_cast<float>(i) / steps_per_sigma - foreground_sigmas;
    const auto density = static_cast<float>(std::exp(-t * t / 2.0) / std::sqrt(2 * pi));
    table[i] = {0, 0, 0, area(t), -density, area(t) - t * density};
    for (int w = 0; w < rocking_count; ++w)
      table[i][w] = area(t / widths[w]) / (2 * area(foreground_sigmas / widths[w]));
  }
  return table;
}

HARKER_HOST_DEVICE RockingIntegrals integrals_to(std::span<const RockingIntegrals> table, float t) {
  const float place = (t + foreground_sigmas) * steps_per_sigma;
  const auto row = static_cast<int>(place);
  const float on = place - static_cast<float>(row);
  RockingIntegrals values = table[row];
  for (std::size_t i = 0; i < values.size(); ++i) values[i] += on * (table[row + 1][i] - values[i]);
  return values;
}

}  // namespace

std::span<const RockingIntegrals> rocking_table() {
  static const auto table = make_table();
  return table;
}

HARKER_HOST_DEVICE RockingShare rocking_share(std::span<const RockingIntegrals> table, float centre,
                                              float sigma, int frame) {
  constexpr float edge = foreground_sigmas;
  const float from = std::clamp((static_cast<float>(frame) - centre) / sigma, -edge, edge);
  const float to = std::clamp((static_cast<float>(frame + 1) - centre) / sigma, -edge, edge);
  const RockingIntegrals before = integrals_to(table, from);
  const RockingIntegrals after = integrals_to(table, to);
  const auto within = [&](int i) { return after[i] - before[i]; };
  const float area = std::max(within(rocking_count), 1e-9F);
  // The bounds hold exactly, and catch rounding where a frame records next to nothing.
  const float mean = std::clamp(within(rocking_count + 1) / area, from, to);
  return {{within(0), within(1), within(2)},
          mean,
          std::clamp(within(rocking_count + 2) / area - mean * mean, 0.0F,
                     std::min(1.0F, square(to - from) / 12))};
}

}  // namespace harker
