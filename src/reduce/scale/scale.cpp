#include "reduce/scale/scale.hpp"

#include "base/hash.hpp"
#include "reduce/scale/error_model.hpp"
#include "reduce/scale/frame_checks.hpp"
#include "reduce/scale/outliers.hpp"
#include "reduce/scale/scale_fit.hpp"
#include "statistics/wilson.hpp"

namespace harker {
namespace {

// With this many well-measured observations, the error of the scales is far below that of any observation.
constexpr double full_sample = 80000;
constexpr double rough_sample = 15000;
constexpr ErrorModel unscaled_errors{1, square(0.3F), 0};

/// Whole sets of equivalents, from which the scales are fitted.
struct Sample {
  std::vector<Observation> observations;
  ReadingTable table;
};

void judge_all(ReadingTable& table, const ErrorModel& errors) {
  for_each_unique(table.uniques.size(), [&](std::size_t u) { judge_readings(table, u, errors); });
}

void estimate_intensities(ReadingTable& table, const UnmergedData& data, const ErrorModel& errors) {
  const std::size_t count = table.uniques.size();
  table.means.resize(count);
  MergedData merged{data.cell, data.group, 0, std::vector<MergedReflection>(count)};
  for_each_unique(count, [&](std::size_t u) {
    const WeightedMean mean = weigh(table.uniques[u].of(table.readings), table.means[u], errors);
    table.means[u] = mean.value;
    merged.reflections[u].hkl = table.uniques[u].hkl;
    if (mean.count > 0) merged.reflections[u].intensity.mean = {mean.value, 1 / std::sqrt(mean.weight)};
  });
  table.expected = expected_intensities(merged, fit_wilson(merged));
}

/// Prefers strong reflections, but keeps enough weak ones for the error model.
Sample draw_sample(const ReadingTable& table, const std::vector<Observation>& observations, double size) {
  constexpr double saturation = square(7.0);  // squared I / sigma beyond which systematic errors take over
  constexpr double least_worth = 0.1;
  std::vector<float> worth(table.uniques.size());
  double total = 0;
  for (std::size_t u = 0; u < worth.size(); ++u) {
    const Unique& unique = table.uniques[u];
    if (unique.count < 2) continue;
    const double signal =
        square(std::max(table.means[u], 0.F)) / table.readings[unique.first + unique.count / 2].variance;
    worth[u] = static_cast<float>(least_worth + signal / (signal + saturation));
    total += worth[u] * unique.count;
  }
  Sample sample;
  for (std::size_t u = 0; u < worth.size(); ++u) {
    if (hashed_fraction(u) * total >= worth[u] * size) continue;
    Unique unique = table.uniques[u];
    std::ranges::copy(unique.of(observations), std::back_inserter(sample.observations));
    std::ranges::copy(unique.of(table.readings), std::back_inserter(sample.table.readings));
    unique.first = static_cast<std::uint32_t>(sample.observations.size() - unique.count);
    sample.table.uniques.push_back(unique);
    sample.table.means.push_back(table.means[u]);
    sample.table.expected.push_back(table.expected[u]);
  }
  return sample;
}

/// Alternates outliers, errors and scales until the last two have settled.
void refine(ScaleModel& model, ErrorModel& errors, Sample& sample, int max_cycles) {
  constexpr double settled_gain = 0.3;  // of chi-squared for each parameter
  constexpr float settled_errors = 0.7;
  for (int cycle = 0; cycle < max_cycles; ++cycle) {
    apply_scales(model, sample.observations, sample.table.readings);
    judge_all(sample.table, errors);
    const double gain = improve_scales(model, sample.observations, sample.table, errors);
    errors.own_noise = measure_own_noise(sample.table);
    const ErrorModel before =
        std::exchange(errors, improve_error_model(sample.table, errors).value_or(errors));
    if (gain < settled_gain * model.size() && errors.proportional > settled_errors * before.proportional &&
        before.proportional > settled_errors * errors.proportional)
      break;
  }
}

/// The agreement of equivalents fixes no overall B factor, so the least damaged frame is taken as the
/// standard.
std::vector<FrameScale> refer_to_best_frame(ScaleModel& model, const UnmergedData& data,
                                            const ReadingTable& table) {
  std::vector<FrameScale> frames(data.batches.size());
  for (std::size_t i = 0; i < table.readings.size(); ++i)
    if (table.readings[i].state != Reading::State::BadFrame) frames[data.observations[i].batch].used = true;
  double least = INFINITY;
  for (int b = 0; b < std::ssize(frames); ++b)
    if (frames[b].used) least = std::min(least, model.decay_of(b));
  if (std::isfinite(least)) model.shift_decay(-least);
  for (int b = 0; b < std::ssize(frames); ++b)
    frames[b] = {model.scale_of(b), model.decay_of(b), frames[b].used};
  return frames;
}

void exclude_frames(ReadingTable& table, const UnmergedData& data, const std::vector<int>& batches) {
  if (batches.empty()) return;
  for (std::size_t i = 0; i < table.readings.size(); ++i) {
    if (!std::ranges::binary_search(batches, data.observations[i].batch)) continue;
    table.readings[i].state = Reading::State::BadFrame;
    table.readings[i].weight = 0;
  }
}

/// Scales and judges every reading, and fills in the result's frames.
ErrorModel fit_all(ReadingTable& table, const UnmergedData& data, Sample rough, ScaledData& result) {
  constexpr int rough_cycles = 10, full_cycles = 5, max_rounds = 3;
  ScaleModel model(data);
  ErrorModel errors = unscaled_errors;
  refine(model, errors, rough, rough_cycles);
  FrameComparison comparison;
  for (int round = 0; round == 0 || (round < max_rounds && !comparison.faulty.empty()); ++round) {
    Sample sample = draw_sample(table, data.observations, full_sample);
    refine(model, errors, sample, full_cycles);
    result.frames = refer_to_best_frame(model, data, table);
    apply_scales(model, data.observations, table.readings);
    estimate_intensities(table, data, errors);
    judge_all(table, errors);
    comparison = compare_frames(data, table, errors);
    exclude_frames(table, data, comparison.faulty);
    std::ranges::copy(comparison.faulty, std::back_inserter(result.faulty_frames));
  }
  std::ranges::sort(result.faulty_frames);
  for (const int batch : result.faulty_frames) result.frames[batch].used = false;
  for (std::size_t b = 0; b < result.frames.size(); ++b) result.frames[b].scale *= comparison.factors[b];
  for (std::size_t i = 0; i < table.readings.size(); ++i)
    table.readings[i].set_scale(table.readings[i].scale * comparison.factors[data.observations[i].batch]);
  const auto stride = static_cast<std::size_t>(1 + table.readings.size() / (2 * full_sample));
  errors = improve_error_model(table, errors, stride).value_or(errors);
  judge_all(table, errors);
  return errors;
}

/// Closes the gaps that rejected observations leave, and gives the others their scaled values.
void keep_accepted(ScaledData& result, const ReadingTable& table, const ErrorModel& errors) {
  GroupedData& grouped = result.grouped;
  std::vector<Observation>& observations = grouped.data.observations;
  result.scales.resize(observations.size());
  grouped.uniques.clear();
  std::uint32_t kept = 0;
  for (std::size_t u = 0; u < table.uniques.size(); ++u) {
    const Unique& before = table.uniques[u];
    Unique after{before.hkl, kept, 0, 0, before.s2, before.epsilon, before.centric};
    for (std::uint32_t i = before.first; i < before.first + before.count; ++i) {
      const Reading& reading = table.readings[i];
      result.scales[grouped.members[i].source] =
          reading.state == Reading::State::BadFrame ? NAN : reading.scale;
      result.outliers += reading.state == Reading::State::Outlier;
      if (!reading.kept()) continue;
      observations[i].intensity = reading.value;
      if (result.sigma_factor) observations[i].sigma = 1 / std::sqrt(reading.weight);
      observations[kept] = observations[i];
      grouped.members[kept++] = grouped.members[i];
      ++after.count;
      after.plus_count += i < before.first + before.plus_count;
    }
    if (after.count == 0) continue;
    grouped.uniques.push_back(after);
    result.anomalous_variance.push_back(table.anomalous_variance(u, errors));
  }
  observations.resize(kept);
  grouped.members.resize(kept);
}

}  // namespace

ScaledData scale_observations(GroupedData grouped) {
  ScaledData result{std::move(grouped)};
  const UnmergedData& data = result.grouped.data;
  ReadingTable table{result.grouped.uniques, take_readings(result.grouped)};
  estimate_intensities(table, data, unscaled_errors);
  Sample rough = draw_sample(table, data.observations, rough_sample);
  ErrorModel errors;
  if (improve_error_model(rough.table, unscaled_errors)) {
    errors = fit_all(table, data, std::move(rough), result);
    if (errors.has_isa) result.isa = 1 / std::sqrt(errors.proportional);
    result.sigma_factor = std::sqrt(errors.counting);
  }
  keep_accepted(result, table, errors);
  return result;
}

}  // namespace harker
