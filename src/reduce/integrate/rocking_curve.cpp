#include "reduce/integrate/rocking_curve.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/units.hpp"
#include "reduce/integrate/box_kernels.hpp"

namespace harker {
namespace {

constexpr int table_steps = 512;
constexpr float steps_per_sigma = table_steps / (2 * foreground_sigmas);

/// Integrals from the centre up to some angle.
struct Integrals {
  Eigen::Array4f shares;   ///< of the three Gaussians
  Eigen::Array4f moments;  ///< 1, t and t^2 under the plain one
};

std::array<Integrals, table_steps + 2> make_table() {
  constexpr std::array<double, rocking_count> widths{1.7, 1, 0.6};
  const auto area = [](double t) { return std::erf(t / std::numbers::sqrt2) / 2; };
  std::array<Integrals, table_steps + 2> table{};
  for (std::size_t i = 0; i < table.size(); ++i) {
    const double t = static_cast<double>(i) / steps_per_sigma - foreground_sigmas;
    const double density = std::exp(-t * t / 2) / std::sqrt(2 * pi);
    table[i] = {Eigen::Array4f::Zero(),
                Eigen::Array4d(area(t), -density, area(t) - t * density, 0).cast<float>()};
    for (int w = 0; w < rocking_count; ++w)
      table[i].shares[w] =
          static_cast<float>(area(t / widths[w]) / (2 * area(foreground_sigmas / widths[w])));
  }
  return table;
}

Integrals integrals_to(float t) {
  static const auto table = make_table();
  const float place = (t + foreground_sigmas) * steps_per_sigma;
  const auto i = static_cast<int>(place);
  const float on = place - static_cast<float>(i);
  return {table[i].shares + on * (table[i + 1].shares - table[i].shares),
          table[i].moments + on * (table[i + 1].moments - table[i].moments)};
}

}  // namespace

RockingShare rocking_share(float centre, float sigma, int frame) {
  const float from =
      std::clamp((static_cast<float>(frame) - centre) / sigma, -foreground_sigmas, foreground_sigmas);
  const float to =
      std::clamp((static_cast<float>(frame + 1) - centre) / sigma, -foreground_sigmas, foreground_sigmas);
  const Integrals before = integrals_to(from);
  const Integrals after = integrals_to(to);
  const Eigen::Array4f moments =
      (after.moments - before.moments) / std::max(after.moments[0] - before.moments[0], 1e-9F);
  // The bounds hold exactly, and catch rounding where a frame records next to nothing.
  const float mean = std::clamp(moments[1], from, to);
  return {(after.shares - before.shares).head<rocking_count>(), mean,
          std::clamp(moments[2] - mean * mean, 0.0F, std::min(1.0F, square(to - from) / 12))};
}

}  // namespace harker
