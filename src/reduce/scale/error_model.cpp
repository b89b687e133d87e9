#include "reduce/scale/error_model.hpp"

#include "statistics/normal_equations.hpp"

namespace harker {
namespace {

/// The factor on I^2 in variances whose I / sigma levels off, or 0. Counting alone leaves it a long tail.
float inflation_of(const std::vector<Observation>& observations) {
  constexpr std::size_t looked_at = 20000, enough = 1000;
  constexpr float level = 1.15;  // greatest ratio of the best thousandth's I / sigma to the best hundredth's
  std::vector<float> signal;
  for (std::size_t i = 0; i < observations.size(); i += 1 + observations.size() / looked_at)
    signal.push_back(observations[i].intensity / observations[i].sigma);
  if (signal.size() < enough) return 0;
  std::ranges::nth_element(signal, signal.begin() + signal.size() / 100, std::greater{});
  std::sort(signal.begin(), signal.begin() + signal.size() / 100, std::greater{});
  const float best = signal[signal.size() / 1000];
  return best > 0 && best < level * signal[signal.size() / 100] ? 1 / square(best) : 0;
}

/// The variance of some deviation is the sum of these times the terms of the error model.
struct VarianceParts {
  double counting = 0, proportional = 0, anomalous = 0;
};

struct ErrorSums {
  NormalEquations equations{3};
  double freedom = 0;

  void add(double deviation, const VarianceParts& parts, const ErrorModel& errors,
           double degrees_of_freedom) {
    constexpr double clip = 12;  // on the squared deviation over its variance; costs a normal sample 0.1%
    const double variance = errors.counting * parts.counting + errors.proportional * parts.proportional +
                            errors.anomalous * parts.anomalous;
    if (!(variance > 0)) return;
    const std::array<Term, 3> terms{{{0, parts.counting / variance},
                                     {1, parts.proportional / variance},
                                     {2, parts.anomalous / variance}}};
    equations.add(terms, std::min(square(deviation) / variance, clip) - 1, degrees_of_freedom / 2);
    freedom += degrees_of_freedom;
  }

  ErrorSums& operator+=(const ErrorSums& other) {
    equations += other.equations;
    freedom += other.freedom;
    return *this;
  }
};

/// Adds the scatter within each Friedel mate, and the difference between them.
void add_scatter(ErrorSums& sums, const ReadingTable& table, std::size_t u, const ErrorModel& errors) {
  const float truth = std::max(table.means[u], 0.F);
  VarianceParts of_difference{0, 0, 4 * table.expected[u] * truth};
  std::array<WeightedMean, 2> means;
  int side = 0;
  for (const std::span<const Reading> half : table.uniques[u].halves_of(table.readings)) {
    const WeightedMean& mean = means[side++] = mean_of(half);
    if (mean.count == 0) continue;
    VarianceParts of_mean;
    for (const Reading& reading : half) {
      of_mean.counting += square(reading.weight / mean.weight) * errors.counting_variance(reading, truth);
      of_mean.proportional += square(reading.weight / mean.weight * truth);
    }
    of_difference.counting += of_mean.counting;
    of_difference.proportional += of_mean.proportional;
    for (const Reading& reading : half) {
      if (!reading.kept() || mean.count < 2) continue;
      const double own = 1 - 2 * reading.weight / mean.weight;
      sums.add(reading.value - mean.value,
               {own * errors.counting_variance(reading, truth) + of_mean.counting,
                own * square(truth) + of_mean.proportional},
               errors, (1 + own) / 2);
    }
  }
  if (means[0].count > 0 && means[1].count > 0)
    sums.add(means[0].value - means[1].value, of_difference, errors, 1);
}

}  // namespace

Bulk<Reading> take_readings(const GroupedData& grouped) {
  constexpr float least_share = 0.05;
  const std::vector<Observation>& observations = grouped.data.observations;
  const float inflation = inflation_of(observations);
  const bool has_lp =
      extent_of(observations, [](const Observation& each) { return each.lp > 0 ? 1 : 0; }).low > 0;
  Bulk<Reading> readings(observations.size());
  for_each_unique(grouped.uniques.size(), [&](std::size_t u) {
    const Unique& unique = grouped.uniques[u];
    for (std::size_t i = unique.first; i < unique.first + unique.count; ++i) {
      const Observation& each = observations[i];
      const float variance = square(each.sigma);
      readings[i] = {each.intensity,
                     std::max(variance - inflation * square(each.intensity), least_share * variance),
                     has_lp ? each.lp : std::sqrt(unique.s2)};
    }
  });
  return readings;
}

float measure_own_noise(const ReadingTable& table) {
  constexpr double max_signal = 5;  // above it, errors of scale would pass for noise
  constexpr int enough = 300;
  enum Sum { Covariance, Spread, Used };
  const Eigen::Array3d sums =
      parallel_sum(table.uniques.size(), table.task_size(), Eigen::Array3d(0, 0, 0),
                   [&](Eigen::Array3d& sum, std::size_t u) {
                     const Unique& unique = table.uniques[u];
                     // In counts: the value is value / per_count, and its variance is variance / per_count^2.
                     double counts = 0, exposure = 0, variances = 0;
                     int kept = 0;
                     for (const Reading& reading : unique.of(table.readings)) {
                       if (!reading.kept()) continue;
                       counts += reading.value / reading.per_count;
                       exposure += 1 / reading.per_count;
                       variances += reading.variance / square(reading.per_count);
                       ++kept;
                     }
                     if (kept < 2 || square(counts) > square(max_signal) * variances * kept) return;
                     const double mean = counts / exposure, typical = variances / kept;
                     for (const Reading& reading : unique.of(table.readings)) {
                       if (!reading.kept()) continue;
                       const double noise = (reading.value - mean) / reading.per_count / typical;
                       const double excess = reading.variance / square(reading.per_count) / typical - 1;
                       // Readings that span many frames have far more background, and would only add scatter.
                       const double weight = 1 / square(std::max(excess, 1.0));
                       sum[Covariance] += weight * noise * excess;
                       sum[Spread] += weight * square(noise);
                     }
                     sum[Used] += kept - 1;
                   });
  return sums[Used] >= enough && sums[Covariance] > 0 ? static_cast<float>(sums[Covariance] / sums[Spread])
                                                      : 0;
}

std::optional<ErrorModel> improve_error_model(const ReadingTable& table, const ErrorModel& errors,
                                              std::size_t stride) {
  constexpr double min_freedom = 50;
  constexpr double least_step =
      0.15;  // share of a term that is left; so scales can settle before outliers harden
  constexpr double min_proportional = square(0.005), usual_proportional = square(0.03);
  ErrorSums sums =
      parallel_sum((table.uniques.size() + stride - 1) / stride, table.task_size(), ErrorSums{},
                   [&](ErrorSums& sum, std::size_t i) { add_scatter(sum, table, i * stride, errors); });
  if (sums.freedom < min_freedom) return std::nullopt;
  // Weak beliefs, for the terms that the data cannot tell apart.
  const Eigen::VectorXd from_usual =
      Eigen::Vector3d(errors.counting - 1, errors.proportional - usual_proportional, errors.anomalous);
  sums.equations.restrain({{0, 1}}, from_usual, 1);
  sums.equations.restrain({{1, 1}}, from_usual, square(0.1));
  sums.equations.restrain({{2, 1}}, from_usual, square(0.03));
  Eigen::VectorXd shift = sums.equations.solve();
  if (errors.anomalous + shift[2] < 0) {
    sums.equations.restrain({{2, 1}}, from_usual, 1e-9);
    shift = sums.equations.solve();
  }
  // Weak data cannot see the proportional error, which is no reason to take it for zero.
  const double proportional = errors.proportional + shift[1],
               doubt = std::sqrt(sums.equations.inverse()(1, 1));
  const double least = std::clamp(doubt, min_proportional, usual_proportional);
  return ErrorModel{static_cast<float>(std::max(errors.counting + shift[0], least_step * errors.counting)),
                    static_cast<float>(std::max({proportional, least_step * errors.proportional, least})),
                    static_cast<float>(std::max(errors.anomalous + shift[2], 0.0)), errors.own_noise,
                    proportional > 3 * doubt};
}

}  // namespace harker
