#include "reduce/merge/merge.hpp"

#include "base/units.hpp"

namespace harker {
namespace {

/// The best linear estimate of the middle between I(+) and I(-).
Measurement mean_of_mates(const Measurement& plus, const Measurement& minus, float anomalous_variance) {
  if (!plus.present() || !minus.present()) {
    const Measurement& only = plus.present() ? plus : minus;
    return {only.value, std::sqrt(square(only.sigma) + anomalous_variance)};
  }
  const float variance_plus = square(plus.sigma), variance_minus = square(minus.sigma);
  const float share =
      (variance_minus + 2 * anomalous_variance) / (variance_plus + variance_minus + 4 * anomalous_variance);
  return {std::lerp(minus.value, plus.value, share),
          std::sqrt(square(share) * variance_plus + square(1 - share) * variance_minus +
                    square(2 * share - 1) * anomalous_variance)};
}

}  // namespace

Measurement weighted_mean(std::span<const Observation> observations) {
  if (observations.empty()) return {};
  double sum = 0, weights = 0;
  for (const Observation& observation : observations) {
    const double weight = 1 / square<double>(observation.sigma);
    sum += weight * observation.intensity;
    weights += weight;
  }
  return {static_cast<float>(sum / weights), static_cast<float>(1 / std::sqrt(weights))};
}

MergedData merge_equivalents(const GroupedData& scaled, std::span<const float> anomalous_variance,
                             double d_min) {
  const UnmergedData& data = scaled.data;
  MergedData merged{data.cell, data.group, data.batches.front().wavelength,
                    large_vector<MergedReflection>(scaled.uniques.size())};
  for_each_unique(scaled.uniques.size(), [&](std::size_t u) {
    const Unique& unique = scaled.uniques[u];
    if (unique.s2 * square(d_min) > 1) return;
    const auto halves = unique.halves_of(data.observations);
    const Measurement plus = weighted_mean(halves[0]), minus = weighted_mean(halves[1]);
    merged.reflections[u] = {
        unique.hkl, {mean_of_mates(plus, minus, anomalous_variance[u]), plus, unique.centric ? plus : minus}};
  });
  parallel_erase_if(merged.reflections,
                    [](const MergedReflection& reflection) { return !reflection.intensity.mean.present(); });
  return merged;
}

}  // namespace harker
