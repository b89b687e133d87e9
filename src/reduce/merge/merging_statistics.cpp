#include "reduce/merge/merging_statistics.hpp"

#include "base/hash.hpp"
#include "base/units.hpp"
#include "statistics/shells.hpp"

namespace harker {
namespace {

/// Everything that is summed over a shell, by name.
enum Sum {
  Observations,
  Uniques,
  Possible,
  PossibleAcentric,
  BothMates,
  Signal,
  Values,
  Squares,
  Variances,
  Intensities,
  Deviations,
  MeasDeviations,
  PimDeviations,
  AnomalousChance,  // the variance of the anomalous halves' product, were they unrelated
  Halves,           // six sums of a correlation start here
  AnomalousHalves = Halves + 6,
  SumCount = AnomalousHalves + 6
};

using Sums = Eigen::Array<double, SumCount, Eigen::Dynamic>;

void add_pair(double* sums, double x, double y) {
  for (const double term : {1.0, x, y, x * x, y * y, x * y}) *sums++ += term;
}

double correlation(const double* sums) {
  const double n = sums[0], x = sums[1], y = sums[2];
  return n < 3 ? NAN : (n * sums[5] - x * y) / std::sqrt((n * sums[3] - x * x) * (n * sums[4] - y * y));
}

struct RunningMean {
  double sum = 0, weight = 0;
  [[nodiscard]] double value() const { return sum / weight; }
  RunningMean operator+(const RunningMean& other) const { return {sum + other.sum, weight + other.weight}; }
};

void add_unique(double* sums, const Unique& unique, std::span<const Observation> observations) {
  // Observations are dealt into two halves at random, and each Friedel mate's as evenly as can be.
  std::array<std::array<RunningMean, 2>, 2> parts{};  // by mate, then by half
  int half = 0;
  for (std::uint32_t i = 0; i < unique.count; ++i) {
    const bool minus = i >= unique.plus_count;
    const bool must_alternate = i == unique.plus_count || i == unique.plus_count + 1 || i % 2 == 1;
    half = must_alternate ? 1 - half : static_cast<int>(scramble(unique.first + i) % 2);
    const double weight = 1 / square<double>(observations[i].sigma);
    parts[minus][half] = parts[minus][half] + RunningMean{weight * observations[i].intensity, weight};
  }
  const RunningMean first = parts[0][0] + parts[1][0], second = parts[0][1] + parts[1][1],
                    all = first + second;
  const double n = unique.count, mean = all.value();
  sums[Observations] += n;
  sums[Uniques] += 1;
  sums[BothMates] += unique.plus_count > 0 && unique.plus_count < unique.count;
  sums[Signal] += mean * std::sqrt(all.weight);
  sums[Values] += mean;
  sums[Squares] += square(mean);
  sums[Variances] += 1 / all.weight;
  if (n < 2) return;
  double deviations = 0;
  for (const Observation& observation : observations) {
    deviations += std::abs(observation.intensity - mean);
    sums[Intensities] += observation.intensity;
  }
  sums[Deviations] += deviations;
  sums[MeasDeviations] += deviations * std::sqrt(n / (n - 1));
  sums[PimDeviations] += deviations / std::sqrt(n - 1);
  add_pair(sums + Halves, first.value(), second.value());
  if (unique.plus_count < 2 || unique.count - unique.plus_count < 2) return;
  const double one = parts[0][0].value() - parts[1][0].value(),
               other = parts[0][1].value() - parts[1][1].value();
  add_pair(sums + AnomalousHalves, one, other);
  sums[AnomalousChance] += square(one * other);
}

ShellStatistics summarise(const double* sums, double d_max, double d_min) {
  const double unique = sums[Uniques], noise = sums[Variances] / unique;
  const double spread = sums[Squares] / unique - square(sums[Values] / unique);
  const double intensities = sums[Intensities] > 0 ? sums[Intensities] : NAN;
  return {.d_max = d_max,
          .d_min = d_min,
          .observations = static_cast<std::size_t>(sums[Observations]),
          .unique = static_cast<std::size_t>(unique),
          .repeated = static_cast<std::size_t>(sums[Halves]),
          .completeness = std::min(unique / sums[Possible], 1.0),
          .anomalous_completeness = std::min(sums[BothMates] / sums[PossibleAcentric], 1.0),
          .multiplicity = sums[Observations] / unique,
          .i_over_sigma = sums[Signal] / unique,
          .r_merge = sums[Deviations] / intensities,
          .r_meas = sums[MeasDeviations] / intensities,
          .r_pim = sums[PimDeviations] / intensities,
          .cc_half = correlation(sums + Halves),
          .cc_anomalous = correlation(sums + AnomalousHalves),
          .anomalous_z = sums[AnomalousHalves + 5] / std::sqrt(sums[AnomalousChance]),
          .cc_half_from_sigmas = (spread - noise) / (spread + noise)};
}

/// Counts the reflections that could have been measured.
Sums count_possible(const UnmergedData& data, const Shells& shells, Extent<float> range,
                    const Region& region) {
  const gemmi::GroupOps operations = data.group->operations();
  const gemmi::ReciprocalAsu asu(data.group);
  const gemmi::SMat33<double> metric = data.cell.reciprocal_metric_tensor();
  const gemmi::Miller limits = data.cell.get_hkl_limits(0.999 / std::sqrt(range.high));
  return parallel_sum(
      2 * limits[0] + 1, 1, Sums(Sums::Zero(SumCount, shells.size())), [&](Sums& sums, std::size_t plane) {
        const int h = static_cast<int>(plane) - limits[0];
        for (int k = -limits[1]; k <= limits[1]; ++k) {
          // Along a column, s2 is a parabola in l.
          const double middle = -(metric.u13 * h + metric.u23 * k) / metric.u33;
          const double room = 1.001 * range.high - metric.r_u_r(gemmi::Vec3(h, k, middle));
          if (room < 0) continue;
          const double reach = std::sqrt(room / metric.u33);
          for (auto l = static_cast<int>(std::ceil(middle - reach)); l <= middle + reach; ++l) {
            const gemmi::Miller hkl{h, k, l};
            if (!asu.is_in(hkl)) continue;
            const auto s2 = static_cast<float>(data.cell.calculate_1_d2(hkl));
            if (s2 < range.low || s2 > range.high || operations.is_systematically_absent(hkl) ||
                (region && !region(hkl)))
              continue;
            const int shell = shells.index(s2);
            sums(Possible, shell) += 1;
            sums(PossibleAcentric, shell) += !operations.is_reflection_centric(hkl);
          }
        }
      });
}

}  // namespace

MergingStatistics merging_statistics(const GroupedData& scaled, double d_min, int max_shells,
                                     const Region& region) {
  constexpr int min_per_shell = 100;
  constexpr float margin = 1 + 2e-6F;  // resolutions are kept in single precision
  const UnmergedData& data = scaled.data;
  const gemmi::GroupOps operations = data.group->operations();
  const std::vector<std::size_t> counted = parallel_collect<std::size_t>(
      scaled.uniques.size(), [&](std::vector<std::size_t>& found, std::size_t u) {
        const Unique& unique = scaled.uniques[u];
        if (unique.s2 * square(d_min) <= 1 &&
            (unique.epsilon == 1 || !operations.is_systematically_absent(unique.hkl)) &&
            (!region || region(unique.hkl)))
          found.push_back(u);
      });
  if (counted.empty()) return {};
  const Extent<float> range = extent_of(counted, [&](std::size_t u) { return scaled.uniques[u].s2; });
  const Shells shells = Shells::of_equal_volume(
      range.low, range.high, std::clamp<int>(counted.size() / min_per_shell, 1, max_shells));
  Sums sums =
      parallel_sum(counted.size(), uniques_per_task, Sums(Sums::Zero(SumCount, shells.size())),
                   [&](Sums& sum, std::size_t i) {
                     const Unique& unique = scaled.uniques[counted[i]];
                     add_unique(&sum(0, shells.index(unique.s2)), unique, unique.of(data.observations));
                   });
  sums += count_possible(data, shells, {range.low / margin, range.high * margin}, region);

  const Eigen::Array<double, SumCount, 1> total = sums.rowwise().sum();
  MergingStatistics statistics{summarise(total.data(), shells.d_max(0), shells.d_min(shells.size() - 1))};
  for (int shell = 0; shell < shells.size(); ++shell)
    statistics.shells.push_back(summarise(&sums(0, shell), shells.d_max(shell), shells.d_min(shell)));
  return statistics;
}

}  // namespace harker
