#include "reduce/scale/scale.hpp"

#include <atomic>
#include "base/hash.hpp"
#include "crystal/wavelengths.hpp"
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
  Bulk<Observation> observations;
  ReadingTable table;
};

void judge_all(ReadingTable& table, const ErrorModel& errors) {
  parallel_chunks(table.uniques.size(), table.task_size(), [&](std::size_t begin, std::size_t end) {
    for (std::size_t u = begin; u < end; ++u) judge_readings(table, u, errors);
  });
}

void estimate_intensities(ReadingTable& table, const UnmergedData& data, const ErrorModel& errors) {
  const std::size_t count = table.uniques.size();
  table.means.resize(count);
  MergedData merged{data.cell, data.group, 0, large_vector<MergedReflection>(count)};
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
  Bulk<float> worth(table.uniques.size());
  const double total = parallel_sum(worth.size(), uniques_per_task, 0.0, [&](double& sum, std::size_t u) {
    const Unique& unique = table.uniques[u];
    const double signal =
        square(std::max(table.means[u], 0.F)) / table.readings[unique.first + unique.count / 2].variance;
    worth[u] = unique.count < 2 ? 0 : static_cast<float>(least_worth + signal / (signal + saturation));
    sum += worth[u] * unique.count;
  });
  const std::vector<std::size_t> chosen =
      parallel_collect<std::size_t>(worth.size(), [&](std::vector<std::size_t>& found, std::size_t u) {
        if (hashed_fraction(u) * total < worth[u] * size) found.push_back(u);
      });
  Sample sample;
  std::uint32_t filled = 0;
  for (const std::size_t u : chosen) {
    sample.table.uniques.emplace_back(table.uniques[u]).first = filled;
    sample.table.means.push_back(table.means[u]);
    sample.table.expected.push_back(table.expected[u]);
    filled += table.uniques[u].count;
  }
  sample.observations.resize(filled);
  sample.table.readings.resize(filled);
  for_each_unique(chosen.size(), [&](std::size_t i) {
    const Unique &from = table.uniques[chosen[i]], &to = sample.table.uniques[i];
    std::ranges::copy(from.of(observations), &sample.observations[to.first]);
    std::ranges::copy(from.of(table.readings), &sample.table.readings[to.first]);
  });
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
std::vector<FrameScale> refer_to_best_frame(ScaleModel& model, const Marks& used) {
  std::vector<FrameScale> frames(used.size());
  for (std::size_t b = 0; b < frames.size(); ++b) frames[b].used = used[b];
  double least = INFINITY;
  for (int b = 0; b < std::ssize(frames); ++b)
    if (frames[b].used) least = std::min(least, model.decay_of(b));
  if (std::isfinite(least)) model.shift_decay(-least);
  for (int b = 0; b < std::ssize(frames); ++b)
    frames[b] = {model.scale_of(b), model.decay_of(b), frames[b].used};
  return frames;
}

Marks batches_in_use(const UnmergedData& data) {
  Marks used(data.batches.size(), 0);
  for_each_index(data.observations.size(), [&](std::size_t i) {
    const std::atomic_ref mark(used[data.observations[i].batch]);
    if (mark.load(std::memory_order_relaxed) == 0) mark.store(1, std::memory_order_relaxed);
  });
  return used;
}

template <typename Unwanted>
void set_aside(ReadingTable& table, const Unwanted& unwanted) {
  for_each_index(table.readings.size(), [&](std::size_t i) {
    if (!unwanted(i)) return;
    table.readings[i].state = Reading::State::BadFrame;
    table.readings[i].weight = 0;
  });
}

/// Of the unique reflections that are enough for the error model.
std::size_t stride_for(const ReadingTable& table) {
  return static_cast<std::size_t>(1 + table.readings.size() / (2 * full_sample));
}

std::optional<double> isa_of(const ErrorModel& errors) {
  return errors.has_isa ? std::optional(1 / std::sqrt(errors.proportional)) : std::nullopt;
}

/// Scales and judges every reading, and fills in the result's frames.
ErrorModel fit_all(ReadingTable& table, const UnmergedData& data, Sample rough, ScaledData& result) {
  constexpr int rough_cycles = 10, full_cycles = 5, max_rounds = 3;
  ScaleModel model(data);
  ErrorModel errors = unscaled_errors;
  refine(model, errors, rough, rough_cycles);
  Marks used = batches_in_use(data);
  FrameComparison comparison;
  for (int round = 0; round == 0 || (round < max_rounds && !comparison.faulty.empty()); ++round) {
    Sample sample = draw_sample(table, data.observations, full_sample);
    refine(model, errors, sample, full_cycles);
    result.frames = refer_to_best_frame(model, used);
    apply_scales(model, data.observations, table.readings);
    estimate_intensities(table, data, errors);
    judge_all(table, errors);
    comparison = compare_frames(data, table, errors);
    if (!comparison.faulty.empty())
      set_aside(table, [&](std::size_t i) {
        return std::ranges::binary_search(comparison.faulty, data.observations[i].batch);
      });
    std::ranges::copy(comparison.faulty, std::back_inserter(result.faulty_frames));
    for (const int batch : comparison.faulty) used[batch] = 0;
  }
  std::ranges::sort(result.faulty_frames);
  for (const int batch : result.faulty_frames) result.frames[batch].used = false;
  for (std::size_t b = 0; b < result.frames.size(); ++b) result.frames[b].scale *= comparison.factors[b];
  for_each_index(table.readings.size(), [&](std::size_t i) {
    table.readings[i].set_scale(table.readings[i].scale * comparison.factors[data.observations[i].batch]);
  });
  errors = improve_error_model(table, errors, stride_for(table)).value_or(errors);
  judge_all(table, errors);
  return errors;
}

/// Fits the errors of the marked readings, and judges them, among themselves alone. One that is left without
/// an equivalent keeps the judgement that all had passed on it.
ErrorModel judge_apart(ReadingTable& table, const Marks& marked, ErrorModel errors) {
  constexpr int cycles = 4;
  ReadingTable own = table;
  set_aside(own, [&](std::size_t i) { return !marked[i]; });
  for (int cycle = 0; cycle < cycles; ++cycle) {
    judge_all(own, errors);
    errors = improve_error_model(own, errors, stride_for(own)).value_or(errors);
  }
  judge_all(own, errors);
  for_each_unique(table.uniques.size(), [&](std::size_t u) {
    const Unique& unique = table.uniques[u];
    const std::span<Reading> readings = unique.of(own.readings);
    if (mean_of(readings).count < 2) {
      for (std::size_t i = unique.first; i < unique.first + unique.count; ++i)
        if (marked[i]) own.readings[i].state = table.readings[i].state;
      weigh(readings, table.means[u], errors);
    }
    for (std::size_t i = unique.first; i < unique.first + unique.count; ++i)
      if (marked[i]) table.readings[i] = own.readings[i];
  });
  return errors;
}

/// Gives the observations their scaled values, and leaves out those that were rejected.
void keep_accepted(ScaledData& result, ReadingTable table, const ErrorModel& errors) {
  GroupedData& grouped = result.grouped;
  std::vector<Observation>& observations = grouped.data.observations;
  Marks kept(observations.size());
  result.scales.resize(observations.size());
  result.outliers = parallel_sum(observations.size(), bulk_chunk, std::size_t{0},
                                 [&](std::size_t& outliers, std::size_t i) {
                                   const Reading& reading = table.readings[i];
                                   result.scales[grouped.members[i].source] =
                                       reading.state == Reading::State::BadFrame ? NAN : reading.scale;
                                   outliers += reading.state == Reading::State::Outlier;
                                   kept[i] = reading.kept();
                                   observations[i].intensity = reading.value;
                                   if (result.sigma_factor && reading.kept())
                                     observations[i].sigma = 1 / std::sqrt(reading.weight);
                                 });
  result.anomalous_variance.resize(table.uniques.size());
  for_each_index(table.uniques.size(),
                 [&](std::size_t u) { result.anomalous_variance[u] = table.anomalous_variance(u, errors); });
  grouped.uniques = std::move(table.uniques);
  keep_marked(result.anomalous_variance, keep_observations(grouped, kept));
}

}  // namespace

ScaledData scale_observations(GroupedData grouped) {
  ScaledData result{std::move(grouped)};
  const UnmergedData& data = result.grouped.data;
  ReadingTable table{{}, take_readings(result.grouped)};
  table.uniques = std::move(result.grouped.uniques);
  estimate_intensities(table, data, unscaled_errors);
  Sample rough = draw_sample(table, data.observations, rough_sample);
  ErrorModel errors;
  if (improve_error_model(rough.table, unscaled_errors)) {
    errors = fit_all(table, data, std::move(rough), result);
    result.isa = isa_of(errors);
    result.sigma_factor = std::sqrt(errors.counting);
    const Wavelengths wavelengths = wavelengths_of(data.batches);
    for (int w = 0; w < std::ssize(wavelengths.values) && wavelengths.values.size() > 1; ++w) {
      const Marks own = marks_where(data.observations.size(), [&](std::size_t i) {
        return wavelengths.of_batch[data.observations[i].batch] == w;
      });
      result.isa_by_wavelength.push_back(isa_of(judge_apart(table, own, errors)));
    }
  }
  keep_accepted(result, std::move(table), errors);
  return result;
}

}  // namespace harker
