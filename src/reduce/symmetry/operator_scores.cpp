#include "reduce/symmetry/operator_scores.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "compute/parallel.hpp"
#include "reduce/symmetry/lattice_mates.hpp"

namespace harker {
namespace {

constexpr double sample_size = 30000;
constexpr int min_pairs = 4;

/// Sums for the ratio of mean squared difference to mean squared spread. Each set of lattice mates counts as
/// one independent sample.
struct Tally {
  int pairs = 0;
  double difference = 0, spread = 0, difference2 = 0, product = 0, spread2 = 0, noise2 = 0;

  void add_pair(const LatticeMate& a, const LatticeMate& b) {
    constexpr double typical_variance = 0.3;  // of the compressed intensities
    constexpr double mean = 0.85;             // of the same, under Wilson's distribution
    const double x = a.compressed, y = b.compressed;
    const double noise =
        (square(a.sigma) + square(b.sigma)) * compression_at((a.intensity + b.intensity) / 2);
    const double weight = 1 / square(typical_variance + noise);
    ++pairs;
    difference += weight * (square(x - y) - noise);
    spread += weight * (square(x - mean) + square(y - mean) - noise);
    noise2 += 2 * square(weight * noise);
  }

  [[nodiscard]] Tally as_one_sample() const {
    return {pairs, difference, spread, square(difference), difference * spread, square(spread), noise2};
  }

  Tally& operator+=(const Tally& other) {
    pairs += other.pairs;
    difference += other.difference;
    spread += other.spread;
    difference2 += other.difference2;
    product += other.product;
    spread2 += other.spread2;
    noise2 += other.noise2;
    return *this;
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
  const auto find = [&](const gemmi::Op& wanted) { return position_in(rotations, wanted); };
  std::vector<std::vector<int>> table(rotations.size());
  for (std::size_t i = 0; i < rotations.size(); ++i)
    for (const gemmi::Op& other : rotations)
      table[i].push_back(
          std::min(find(rotations[i].combine(other.inverse())), find(other.combine(rotations[i].inverse()))));
  return table;
}

struct Tallies {
  std::vector<Tally> by_rotation;

  Tallies& operator+=(const Tallies& other) {
    for (std::size_t r = 0; r < by_rotation.size(); ++r) by_rotation[r] += other.by_rotation[r];
    return *this;
  }
};

}  // namespace

std::vector<OperatorScore> score_operators(const UnmergedData& data, std::span<const float> scales,
                                           const ReducedLattice& lattice, const Rotations& rotations) {
  constexpr std::size_t max_partners = 24, tasks = 64;
  const LatticeMates sample = sample_lattice_mates(data, scales, lattice, rotations, sample_size);
  const std::vector<std::vector<int>> relating = relating_rotations(rotations);
  const Tallies totals =
      parallel_sum(sample.set_count(), 1 + sample.set_count() / tasks,
                   Tallies{std::vector<Tally>(rotations.size())}, [&](Tallies& sum, std::size_t index) {
                     const std::span<const LatticeMate> mates = sample.set(index);
                     std::vector<Tally> set(rotations.size());
                     for (std::size_t i = 0; i < mates.size(); ++i)
                       for (std::size_t j = i + 1; j < mates.size(); j += 1 + mates.size() / max_partners)
                         set[relating[mates[i].turn][mates[j].turn]].add_pair(mates[i], mates[j]);
                     for (std::size_t r = 0; r < rotations.size(); ++r)
                       sum.by_rotation[r] += set[r].as_one_sample();
                   });
  std::vector<OperatorScore> scores(rotations.size());
  for (std::size_t r = 0; r < rotations.size(); ++r) scores[r] = totals.by_rotation[relating[r][0]].score();
  return scores;
}

}  // namespace harker
