#include "statistics/french_wilson.hpp"

#include <algorithm>
#include <array>

#include "base/units.hpp"
#include "compute/parallel.hpp"

namespace harker {
namespace {

// With F = x sqrt(sigma), the posterior of x is exp(-(x^2 - h)^2 / 2), times x if acentric, for one number h.
// Its moments are tabulated for |h| below `reach`; beyond, their limits hold to 0.3% or better.
constexpr double reach = 25;
constexpr int table_steps = 500;

struct Moments {
  double mean = 0;
  double deviation = 0;
};

using Table = std::array<Moments, table_steps + 1>;

Moments integrate_posterior(double h, Centricity centricity) {
  constexpr int steps = 48;
  constexpr double width = 6;  // in standard deviations of x^2
  const double low = std::sqrt(std::max(h - width, 0.0));
  const double high = std::sqrt(h > 0 ? h + width : h + std::hypot(h, width));
  std::array<double, 3> sums{};
  for (int i = 0; i < steps; ++i) {
    const double x = std::lerp(low, high, (i + 0.5) / steps);
    const double density = std::exp(-square(x * x - h) / 2) * (centricity == Centricity::Centric ? 1 : x);
    sums = {sums[0] + density, sums[1] + density * x, sums[2] + density * x * x};
  }
  const double mean = sums[1] / sums[0];
  return {mean, std::sqrt(sums[2] / sums[0] - square(mean))};
}

Table tabulate(Centricity centricity) {
  Table table;
  for (int i = 0; i <= table_steps; ++i)
    table[i] =
        integrate_posterior(std::lerp(-reach, reach, static_cast<double>(i) / table_steps), centricity);
  return table;
}

Moments posterior_moments(double h, Centricity centricity) {
  const bool centric = centricity == Centricity::Centric;
  if (h >= reach) return {std::sqrt(h) * (1 - (centric ? 3 : 1) / (8 * h * h)), 0.5 / std::sqrt(h)};
  if (h <= -reach) {
    const double squared_mean = centric ? 1 / pi : pi / 4;
    return {std::sqrt(squared_mean / -h), std::sqrt(((centric ? 0.5 : 1) - squared_mean) / -h)};
  }
  static const std::array<Table, 2> tables{tabulate(Centricity::Acentric), tabulate(Centricity::Centric)};
  const double place = (h + reach) / (2 * reach) * table_steps;
  const int below = std::min(static_cast<int>(place), table_steps - 1);
  const Moments &a = tables[centric][below], &b = tables[centric][below + 1];
  return {std::lerp(a.mean, b.mean, place - below), std::lerp(a.deviation, b.deviation, place - below)};
}

}  // namespace

Measurement french_wilson(const Measurement& intensity, double expected, Centricity centricity) {
  if (!intensity.present()) return {};
  if (!(intensity.sigma > 0)) return {std::sqrt(std::max(intensity.value, 0.F)), NAN};
  const double sigma = intensity.sigma;
  const double h =
      intensity.value / sigma - sigma / (centricity == Centricity::Centric ? 2 * expected : expected);
  const Moments x = posterior_moments(h, centricity);
  return {static_cast<float>(x.mean * std::sqrt(sigma)), static_cast<float>(x.deviation * std::sqrt(sigma))};
}

void add_amplitudes(MergedData& data, std::span<const float> expected) {
  constexpr std::size_t chunk = 4096;
  const gemmi::GroupOps operations = data.group->operations();
  parallel_chunks(expected.size(), chunk, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      MergedReflection& reflection = data.reflections[i];
      if (!reflection.intensity.mean.present()) continue;
      const Centricity centricity =
          operations.is_reflection_centric(reflection.hkl) ? Centricity::Centric : Centricity::Acentric;
      reflection.amplitude = {french_wilson(reflection.intensity.mean, expected[i], centricity),
                              french_wilson(reflection.intensity.plus, expected[i], centricity),
                              french_wilson(reflection.intensity.minus, expected[i], centricity)};
    }
  });
}

}  // namespace harker
