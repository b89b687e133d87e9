#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/units.hpp"
#include "crystal/equivalents.hpp"

namespace harker {

/// What scaling keeps of an observation, on the common scale as far as that is known.
struct Reading {
  enum class State : std::uint8_t { Kept, Outlier, BadFrame };

  float value = 0;
  float variance = 0;   ///< from counting alone
  float per_count = 0;  ///< proportional to the `value` of one photon
  float scale = 1;      ///< what the raw intensity was divided by
  float weight = 0;     ///< 0 unless kept
  State state = State::Kept;

  [[nodiscard]] bool kept() const { return state == State::Kept; }

  void set_scale(float new_scale) {
    const float factor = scale / new_scale;
    value *= factor;
    variance *= factor * factor;
    per_count *= factor;
    scale = new_scale;
  }
};

/// The scatter of equivalent observations around their true intensity I.
struct ErrorModel {
  float counting = 1;  ///< factor on the counting variance
  float proportional =
      0;  ///< factor on I^2; ISa is one over its square root (Diederichs 2010, Acta Cryst. D66, 733)
  float anomalous = 0;  ///< variance of half the Bijvoet difference, over I times the expected intensity
  float own_noise = 0;  ///< how much a reading's variance grows with its value, over `per_count`

  bool has_isa = false;  ///< whether the data tell `proportional` from zero

  /// The counting variance had the reading come out at `truth`. Weights made of this do not favour readings
  /// that happened to fall low, as weights made of their own variance do.
  [[nodiscard]] float counting_variance(const Reading& reading, float truth) const {
    constexpr float least_share = 0.15;
    return std::max(reading.variance + own_noise * reading.per_count * (std::max(truth, 0.F) - reading.value),
                    least_share * reading.variance);
  }

  [[nodiscard]] float variance(const Reading& reading, float truth) const {
    return counting * counting_variance(reading, truth) + proportional * square(std::max(truth, 0.F));
  }
};

/// Readings by unique reflection, with what is known of each.
struct ReadingTable {
  std::vector<Unique> uniques;
  Bulk<Reading> readings;
  std::vector<float> means;     ///< of the kept readings, both Friedel mates together
  std::vector<float> expected;  ///< by Wilson's statistics

  /// Unique reflections in one task for a thread, so that a small sample of high multiplicity is shared too.
  [[nodiscard]] std::size_t task_size() const {
    constexpr std::size_t readings_per_task = 1024;
    return 1 + readings_per_task * uniques.size() / (readings.size() + 1);
  }

  /// The variance of half the Bijvoet difference.
  [[nodiscard]] float anomalous_variance(std::size_t u, const ErrorModel& errors) const {
    return uniques[u].centric ? 0 : errors.anomalous * expected[u] * std::max(means[u], 0.F);
  }
};

struct WeightedMean {
  float value = 0;
  float weight = 0;
  int count = 0;
};

inline WeightedMean mean_of(std::span<const Reading> readings) {
  WeightedMean mean;
  for (const Reading& reading : readings) {
    mean.value += reading.weight * reading.value;
    mean.weight += reading.weight;
    mean.count += reading.kept();
  }
  if (mean.count > 0) mean.value /= mean.weight;
  return mean;
}

/// Sets each weight to the inverse of the variance at `truth`, and returns the mean under those weights.
inline WeightedMean weigh(std::span<Reading> readings, float truth, const ErrorModel& errors) {
  for (Reading& reading : readings) reading.weight = reading.kept() ? 1 / errors.variance(reading, truth) : 0;
  return mean_of(readings);
}

}  // namespace harker
