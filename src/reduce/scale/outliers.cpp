#include "reduce/scale/outliers.hpp"

namespace harker {
namespace {

constexpr float limit2 = square(4.5F);         // standard deviations; one good reading in 150,000 is beyond
constexpr float shadow_s2 = 1 / square(15.F);  // a beam stop and its holder seldom reach further than 15 A
constexpr float max_plausible_e2 = 15;
constexpr float max_lone_e2 = 30;  // twice this if centric; real, such a reflection would have odds of 1e-13

struct Trial {
  const ErrorModel& errors;
  float expected = 0;
  float leeway = 0;  ///< variance that is added to each reading's
  bool may_be_shadowed = false;

  [[nodiscard]] float variance(const Reading& reading, float truth) const {
    return errors.variance(reading, truth) + leeway;
  }
  [[nodiscard]] bool agree(const Reading& a, const Reading& b) const {
    const float middle = (a.value + b.value) / 2;
    return square(a.value - b.value) <= limit2 * (variance(a, middle) + variance(b, middle));
  }
};

/// Whether a reading is too far from the mean of the other kept ones.
bool deviates(const Reading& reading, const WeightedMean& mean, const Trial& trial) {
  const float others = mean.weight - reading.weight;
  if (mean.count - reading.kept() == 0 || !(others > 0)) return false;
  const float deviation = (reading.value - mean.value) * mean.weight / others;
  const float own = reading.kept() ? 1 / reading.weight : trial.errors.variance(reading, mean.value);
  return square(deviation) > limit2 * (own + 1 / others + 2 * trial.leeway);
}

/// Readings below this have no vote: they may lie in a shadow.
float least_voting_value(std::span<const Reading> readings, const Trial& trial) {
  constexpr float min_e2 = 0.05, min_signal = 10, shadowed_share = 0.3;
  float least = -INFINITY;
  if (!trial.may_be_shadowed) return least;
  for (const Reading& reading : readings)
    if (reading.kept() && reading.value > min_e2 * trial.expected &&
        reading.value < max_plausible_e2 * trial.expected &&
        square(reading.value) > square(min_signal) * reading.variance)
      least = std::max(least, shadowed_share * reading.value);
  return least;
}

/// The reading that most others agree with.
const Reading& leader_of(std::span<const Reading> readings, const Trial& trial) {
  constexpr std::size_t max_runners = 16;
  const float least = least_voting_value(readings, trial);
  const auto votes = [&](const Reading& reading) { return reading.kept() && reading.value >= least; };
  const Reading* leader = nullptr;
  std::pair<float, float> best{-1, 0};
  std::size_t runners = 0;
  for (const Reading& runner : readings) {
    if (!votes(runner) || runners++ % (1 + readings.size() / max_runners) != 0) continue;
    const auto supporters = std::ranges::count_if(
        readings, [&](const Reading& other) { return votes(other) && trial.agree(runner, other); });
    const float size = (std::max(runner.value, 0.F) + std::sqrt(trial.variance(runner, 0))) / trial.expected;
    const std::pair<float, float> standing{supporters, std::min(size, 1 / size)};
    if (leader == nullptr || standing > best) {
      best = standing;
      leader = &runner;
    }
  }
  return *leader;
}

bool in_conflict(std::span<const Reading> readings, const WeightedMean& mean, const Trial& trial) {
  return std::ranges::any_of(
      readings, [&](const Reading& reading) { return reading.kept() && deviates(reading, mean, trial); });
}

/// Keeps the leader's party, then drops its worst member for as long as one deviates.
WeightedMean settle(std::span<Reading> readings, const Trial& trial) {
  const Reading leader = leader_of(readings, trial);
  for (Reading& reading : readings)
    if (reading.kept() && !trial.agree(leader, reading)) reading.state = Reading::State::Outlier;
  WeightedMean mean = weigh(readings, weigh(readings, leader.value, trial.errors).value, trial.errors);
  while (in_conflict(readings, mean, trial)) {
    const float centre = mean.count > 2 ? mean.value : leader.value;
    std::ranges::max_element(readings, {}, [&](const Reading& reading) {
      return reading.kept() ? reading.weight * square(reading.value - centre) : -1;
    })->state = Reading::State::Outlier;
    mean = weigh(readings, mean.value, trial.errors);
  }
  return mean;
}

}  // namespace

void judge_readings(ReadingTable& table, std::size_t unique, const ErrorModel& errors) {
  const Unique& each = table.uniques[unique];
  const std::span<Reading> readings = each.of(table.readings);
  for (Reading& reading : readings)
    if (reading.state == Reading::State::Outlier) reading.state = Reading::State::Kept;
  WeightedMean mean = weigh(readings, weigh(readings, table.means[unique], errors).value, errors);
  table.means[unique] = mean.value;

  Trial trial{errors, table.expected[unique], 2 * table.anomalous_variance(unique, errors),
              each.s2 < shadow_s2};
  if (in_conflict(readings, mean, trial)) mean = settle(readings, trial);
  // Where the anomalous signal blunted that test, each mate's readings are also tested among themselves.
  if (trial.leeway * mean.weight > 0.5F * mean.count) {
    trial.leeway = 0;
    for (const std::span<Reading> half : each.halves_of(table.readings))
      if (const WeightedMean own = mean_of(half); own.count > 2 && in_conflict(half, own, trial))
        settle(half, trial);
    mean = weigh(readings, mean_of(readings).value, errors);
  }
  const float ceiling = max_lone_e2 * (each.centric ? 2 : 1) * trial.expected;
  if (mean.count == 1 && mean.value > ceiling && square(mean.value - ceiling) * mean.weight > limit2) {
    std::ranges::find_if(readings, &Reading::kept)->state = Reading::State::Outlier;
    mean = weigh(readings, 0, errors);
  }
  table.means[unique] = mean.value;
}

}  // namespace harker
