#include "reduce/symmetry/operator_scores.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "base/units.hpp"
#include "compute/parallel.hpp"
#include "crystal/equivalents.hpp"
#include "statistics/shells.hpp"
#include "statistics/wilson.hpp"

namespace harker {
namespace {

constexpr double max_sample = 30000;
constexpr float max_e2 = 12;  // above it an intensity is more likely ice or a zinger than a reflection
constexpr int min_pairs = 4;

/// An observation on the reduced cell. Its intensity is normalised in place.
struct Sample {
  gemmi::Miller hkl{};
  int batch = 0;
  double s2 = 0;
  float intensity = 0;
  float sigma = 0;
  float compressed = 0;  ///< the intensity on a scale that stops the few strongest from deciding
};

/// The resolution to which single observations have signal; a quarter of them lie inside at least.
double useful_s2(const UnmergedData& data) {
  constexpr std::size_t looked_at = 10000;
  constexpr double min_signal = 1.5, clip = 10;
  constexpr int count = 12;
  std::vector<double> s2, signal;
  for (std::size_t i = 0; i < std::min(looked_at, data.observations.size()); ++i) {
    const Observation& observation = data.observations[scramble(i) % data.observations.size()];
    s2.push_back(data.cell.calculate_1_d2(observation.hkl));
    signal.push_back(std::clamp<double>(observation.intensity / observation.sigma, -clip, clip));
  }
  const Shells shells = Shells::of_equal_count(s2, count);
  std::array<double, count> excess{};
  for (std::size_t i = 0; i < s2.size(); ++i) excess[shells.index(s2[i])] += signal[i] - min_signal;
  const auto weak =
      std::find_if(excess.begin() + count / 4, excess.end(), [](double sum) { return sum < 0; });
  return weak == excess.end() ? INFINITY : 1 / square(shells.d_max(static_cast<int>(weak - excess.begin())));
}

/// Thins the data by a hash of their resolution, which keeps all possible mates together.
std::vector<Sample> draw_sample(const UnmergedData& data, std::span<const float> scales,
                                const ReducedLattice& lattice, const gemmi::UnitCell& symmetric) {
  const double limit = useful_s2(data);
  const gemmi::SMat33<double> metric =
      symmetric.reciprocal_metric_tensor().transformed_by(gemmi::rot_as_mat33(lattice.from_input));
  const auto s2_of = [&](const Observation& observation) {
    return metric.r_u_r(gemmi::Vec3(observation.hkl));
  };
  const double share = max_sample / std::ranges::count_if(data.observations, [&](const Observation& o) {
                         return s2_of(o) <= limit;
                       });
  std::vector<Sample> sample;
  for (std::size_t i = 0; i < data.observations.size(); ++i) {
    const Observation& observation = data.observations[i];
    const double s2 = s2_of(observation);
    const float scale = scales.empty() ? 1 : scales[i];
    if (s2 <= limit && hashed_fraction(static_cast<std::uint64_t>(s2 * 1e6)) < share && scale > 0)
      sample.push_back({lattice.from_input.apply_to_hkl(observation.hkl), observation.batch, s2,
                        observation.intensity / scale, observation.sigma / scale});
  }
  return sample;
}

void divide(Sample& each, double mean) {
  each.intensity /= mean;
  each.sigma /= mean;
}

void normalise_by_resolution(std::vector<Sample>& sample, const gemmi::UnitCell& cell) {
  MergedData table{cell, &gemmi::get_spacegroup_p1()};
  for (const Sample& each : sample) table.reflections.push_back({each.hkl, {{each.intensity, each.sigma}}});
  const WilsonModel wilson = fit_wilson(table);
  for (Sample& each : sample) divide(each, wilson.mean_intensity(each.hkl));
}

/// Takes out the scale and decay of unscaled data, roughly, by blocks of frames and bands of resolution.
void normalise_by_frames(std::vector<Sample>& sample, const std::vector<Batch>& batches) {
  constexpr int bands = 3;
  constexpr int per_block = 200 * bands;
  constexpr double prior_weight = 5;  // observations' worth of belief that the mean is 1
  std::vector<double> s2;
  std::vector<int> block_of(batches.size());
  for (const Sample& each : sample) {
    s2.push_back(each.s2);
    ++block_of[each.batch];
  }
  int block = 0;
  for (int i = 0, filled = 0; i < std::ssize(batches); ++i) {
    if (filled >= per_block || (i > 0 && batches[i].sweep != batches[i - 1].sweep)) {
      ++block;
      filled = 0;
    }
    filled += std::exchange(block_of[i], block);
  }
  const Shells shells = Shells::of_equal_count(std::move(s2), bands);
  const auto cell_of = [&](const Sample& each) {
    return block_of[each.batch] * bands + shells.index(each.s2);
  };
  std::vector<double> sums((block + 1) * bands, prior_weight), counts = sums;
  for (const Sample& each : sample) {
    sums[cell_of(each)] += std::clamp(each.intensity, 0.F, max_e2);
    ++counts[cell_of(each)];
  }
  for (Sample& each : sample) divide(each, sums[cell_of(each)] / counts[cell_of(each)]);
}

/// Sums for the ratio of mean squared difference to mean squared spread. Each set of lattice mates counts as
/// one independent sample.
struct Tally {
  int pairs = 0;
  double difference = 0, spread = 0, difference2 = 0, product = 0, spread2 = 0, noise2 = 0;

  void add_pair(const Sample& a, const Sample& b) {
    constexpr double typical_variance = 0.3;  // of the compressed intensities
    constexpr double mean = 0.85;             // of the same, under Wilson's distribution
    const double x = a.compressed, y = b.compressed;
    const double noise = (square(a.sigma) + square(b.sigma)) / (1 + square(a.intensity + b.intensity) / 16);
    const double weight = 1 / square(typical_variance + noise);
    ++pairs;
    difference += weight * (square(x - y) - noise);
    spread += weight * (square(x - mean) + square(y - mean) - noise);
    noise2 += 2 * square(weight * noise);
  }

  void add_set(const Tally& set) {
    pairs += set.pairs;
    difference += set.difference;
    spread += set.spread;
    difference2 += square(set.difference);
    product += set.difference * set.spread;
    spread2 += square(set.spread);
    noise2 += set.noise2;
  }

  [[nodiscard]] OperatorScore score() const {
    if (pairs < min_pairs || spread <= 0) return {};
    const double ratio = difference / spread;
    return {
        pairs, ratio,
        std::sqrt(std::max(difference2 - 2 * ratio * product + square(ratio) * spread2, noise2)) / spread};
  }
};

/// For each pair of rotations, which one leads from the first's mate to the second's. A rotation and its
/// inverse relate the same pairs, and are tallied under the earlier.
std::vector<std::vector<int>> relating_rotations(const Rotations& rotations) {
  const auto find = [&](const gemmi::Op& wanted) {
    return static_cast<int>(std::ranges::find(rotations, wanted.rot, &gemmi::Op::rot) - rotations.begin());
  };
  std::vector<std::vector<int>> table(rotations.size());
  for (std::size_t i = 0; i < rotations.size(); ++i)
    for (const gemmi::Op& other : rotations)
      table[i].push_back(
          std::min(find(rotations[i].combine(other.inverse())), find(other.combine(rotations[i].inverse()))));
  return table;
}

/// The rotation that takes `hkl` to `name` or its Friedel mate; -1 if several do.
int rotation_to(const gemmi::Miller& hkl, const gemmi::Miller& name, const Rotations& rotations) {
  int found = -1;
  for (int i = 0; i < std::ssize(rotations); ++i) {
    const gemmi::Miller mate = rotations[i].apply_to_hkl(hkl);
    if (mate != name && mate != gemmi::Miller{-name[0], -name[1], -name[2]}) continue;
    if (found >= 0) return -1;
    found = i;
  }
  return found;
}

}  // namespace

std::vector<OperatorScore> score_operators(const UnmergedData& data, std::span<const float> scales,
                                           const ReducedLattice& lattice, const Rotations& rotations) {
  constexpr std::size_t max_partners = 24;
  std::vector<OperatorScore> scores(rotations.size());
  std::vector<Sample> sample = draw_sample(data, scales, lattice, symmetrised_cell(lattice.cell, rotations));
  if (sample.empty()) return scores;
  normalise_by_resolution(sample, lattice.cell);
  if (scales.empty()) normalise_by_frames(sample, data.batches);
  std::erase_if(sample, [](const Sample& each) { return std::abs(each.intensity) > max_e2; });

  std::vector<gemmi::Miller> names(sample.size());
  std::vector<int> turns(sample.size());
  parallel_chunks(sample.size(), 2048, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      sample[i].compressed = 2 * std::asinh(sample[i].intensity / 2);
      names[i] = greatest_mate(sample[i].hkl, rotations);
      turns[i] = rotation_to(sample[i].hkl, names[i], rotations);
    }
  });
  const std::vector<std::uint32_t> order = order_by_index(names);
  const std::vector<std::vector<int>> relating = relating_rotations(rotations);
  std::vector<Tally> totals(rotations.size());
  for (std::size_t first = 0, last = 0; first < order.size(); first = last) {
    while (last < order.size() && names[order[last]] == names[order[first]]) ++last;
    if (turns[order[first]] < 0) continue;
    std::vector<Tally> set(rotations.size());
    for (std::size_t i = first; i < last; ++i)
      for (std::size_t j = i + 1; j < last; j += 1 + (last - first) / max_partners)
        set[relating[turns[order[i]]][turns[order[j]]]].add_pair(sample[order[i]], sample[order[j]]);
    for (std::size_t r = 0; r < rotations.size(); ++r) totals[r].add_set(set[r]);
  }
  for (std::size_t r = 0; r < rotations.size(); ++r) scores[r] = totals[relating[r][0]].score();
  return scores;
}

}  // namespace harker
