#include "reduce/symmetry/align_sweeps.hpp"

#include <algorithm>
#include <numeric>

#include "base/units.hpp"
#include "crystal/equivalents.hpp"
#include "reduce/symmetry/lattice_mates.hpp"
#include "reduce/symmetry/laue_group.hpp"

namespace harker {
namespace {

using Verdict = SweepAlignment::Verdict;

constexpr double signal_variance = 0.4;  // of compressed intensities under Wilson's distribution
constexpr double rough_variance = 0.02;  // that rough scaling leaves in them
constexpr double beyond_doubt = 8;       // log odds
// Crystals of one form correlate at 0.8 or more, also with another ligand or after a high dose.
constexpr double least_correlation = 0.65;

/// An observation, as its compressed intensity less the mean of its sweep.
struct Entry {
  std::size_t set = 0;
  int turn = 0;
  double value = 0, variance = 0;
};

using Entries = std::vector<Entry>;  ///< of one sweep, by set

/// The regression of a sweep's values on those that the others predict. Noise widens the slope's error but
/// hardly lowers it, so it is the correlation of the true intensities.
struct Fit {
  double slope = 0;
  double information = 0;  ///< one over the slope's variance
  double signal = 0;       ///< its share of the variance of the sweep's values

  /// The slope that a sweep must reach. It is less for a weak one, whose noise is normalised and compressed
  /// with it.
  [[nodiscard]] double least_slope() const { return least_correlation * std::sqrt(signal); }
  [[nodiscard]] bool rules_out_agreement() const {
    constexpr double sigmas = 3, margin = 0.1, least_signal = 0.35;
    return signal > least_signal && slope + sigmas / std::sqrt(information) < least_slope() + margin;
  }

  /// The log odds of a slope of 1 against 0.
  [[nodiscard]] double evidence() const { return (std::min(slope, 1.0) - 0.5) * information; }
};

struct Choice {
  int rotation = 0;
  Fit fit;
};

/// The sweeps that agree so far, merged in P 1, and the symmetry that they show.
class Consensus {
 public:
  Consensus(const Rotations& rotations, std::size_t sets)
      : order_(static_cast<int>(rotations.size())), slots_(sets * rotations.size()), correlations_(order_) {
    for (const gemmi::Op& a : rotations) {
      for (const gemmi::Op& b : rotations) {
        turned_.push_back(position_in(rotations, a.inverse().combine(b)));
        relating_.push_back(position_in(rotations, a.combine(b.inverse())));
      }
    }
  }

  void add(const Entries& entries, int rotation) {
    for (const Entry& entry : entries) {
      Slot& slot = slots_[entry.set * order_ + turned_[rotation * order_ + entry.turn]];
      slot.sum += entry.value / entry.variance;
      slot.weight += 1 / entry.variance;
    }
  }

  /// Measures how well the reflections that each rotation relates correlate: 1 for symmetry, less for a twin
  /// law, and 0 unless it is clearly more.
  void learn_symmetry() {
    constexpr double least = 0.4, sigmas = 3;
    constexpr std::size_t chunk = 256;
    using Sums = Eigen::Array3Xd;  // products, squares without noise, and pairs' worth
    const Sums sums = parallel_sum(
        slots_.size() / order_, chunk, Sums(Sums::Zero(3, order_)), [&](Sums& sum, std::size_t set) {
          const Slot* slots = &slots_[set * order_];
          for (int a = 0; a < order_; ++a) {
            for (int b = 0; b < order_ && slots[a].weight > 0; ++b) {
              if (b == a || slots[b].weight == 0) continue;
              const double x = slots[a].sum / slots[a].weight, y = slots[b].sum / slots[b].weight;
              const double noise = (1 / slots[a].weight + 1 / slots[b].weight) / 2;
              const double weight = square(signal_variance / (signal_variance + noise));
              sum.col(relating_[a * order_ + b]) +=
                  weight * Eigen::Array3d(x * y, (x * x + y * y) / 2 - noise, 0.5);
            }
          }
        });
    correlations_[0] = 1;
    for (int r = 1; r < order_; ++r) {
      const double correlation = sums(1, r) > 0 ? std::min(sums(0, r) / sums(1, r), 1.0) : 0;
      correlations_[r] = correlation > std::max(least, sigmas / std::sqrt(sums(2, r))) ? correlation : 0;
    }
  }

  /// The indexing that a sweep came in, unless another is clearly better.
  [[nodiscard]] Choice choose(const Entries& entries) const {
    constexpr double clear_gain = 0.08, telling_information = 5;
    const Fit given = fit(entries, 0);
    Choice best{0, given};
    for (int rotation = 1; rotation < order_; ++rotation)
      if (const Fit other = fit(entries, rotation); other.evidence() > best.fit.evidence())
        best = {rotation, other};
    const bool is_better =
        best.fit.evidence() > std::max(given.evidence(), 0.0) + beyond_doubt / 2 &&
        (given.information < telling_information || best.fit.slope > given.slope + clear_gain);
    return is_better ? best : Choice{0, given};
  }

 private:
  struct Slot {
    double sum = 0, weight = 0;
  };

  /// The posterior mean of a reflection's value, from those that are known to correlate with it.
  [[nodiscard]] double predict(std::size_t set, int turn) const {
    double sum = 0, precision = 1 / signal_variance;
    for (int other = 0; other < order_; ++other) {
      const Slot& slot = slots_[set * order_ + other];
      const double correlation = correlations_[relating_[turn * order_ + other]];
      if (slot.weight == 0 || correlation == 0) continue;
      const double weight = 1 / (1 / slot.weight + signal_variance * (1 - square(correlation)));
      sum += weight * correlation * slot.sum / slot.weight;
      precision += weight * square(correlation);
    }
    return sum / precision;
  }

  [[nodiscard]] Fit fit(const Entries& entries, int rotation) const {
    double products = 0, squares = 0, chance = 0, reliable = 0;
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const Entry& entry = entries[i];
      if (i > 0 && entries[i - 1].set == entry.set)
        continue;  // one of each set, so that they are independent
      const double predicted = predict(entry.set, turned_[rotation * order_ + entry.turn]);
      // Weak observations count for less than their variance asks, since they are normalised less surely.
      const double variance = signal_variance + entry.variance, weight = 1 / square(variance);
      products += weight * predicted * entry.value;
      squares += weight * square(predicted);
      chance += square(weight * predicted) * variance;
      reliable += weight * square(predicted) * signal_variance / variance;
    }
    return squares > 0 ? Fit{products / squares, square(squares) / chance, reliable / squares} : Fit{};
  }

  int order_;
  std::vector<Slot> slots_;    ///< for each set and turn
  std::vector<int> turned_;    ///< the turn of a mate after reindexing, for each rotation and turn
  std::vector<int> relating_;  ///< the rotation between two turns
  std::vector<double> correlations_;
};

std::vector<Entries> entries_by_sweep(const LatticeMates& sample, const std::vector<int>& place_of_batch) {
  std::vector<Entries> sweeps(place_of_batch.back() + 1);
  for (std::size_t set = 0; set < sample.set_count(); ++set)
    for (const LatticeMate& mate : sample.set(set))
      sweeps[place_of_batch[mate.batch]].push_back(
          {set, mate.turn, mate.compressed,
           rough_variance + square(mate.sigma) * compression_at(mate.intensity)});
  for (Entries& entries : sweeps) {
    double mean = 0;
    for (const Entry& entry : entries) mean += entry.value / static_cast<double>(entries.size());
    for (Entry& entry : entries) entry.value -= mean;
  }
  return sweeps;
}

double worth_of(const Entries& entries) {
  double worth = 0;
  for (const Entry& entry : entries) worth += square(signal_variance / (signal_variance + entry.variance));
  return worth;
}

/// Those of the sweeps that join one leader, and the last word on the others.
struct Party {
  std::vector<Choice> choices;
  std::vector<bool> joined;
  std::size_t leader = 0;
};

Party gather_around(std::size_t leader, const std::vector<Entries>& sweeps, Consensus consensus) {
  constexpr double ample = 4 * beyond_doubt;
  Party party{std::vector<Choice>(sweeps.size()), std::vector<bool>(sweeps.size()), leader};
  for (std::vector<std::size_t> joining{leader}; !joining.empty();) {
    for (const std::size_t s : joining) {
      consensus.add(sweeps[s], party.choices[s].rotation);
      party.joined[s] = true;
    }
    consensus.learn_symmetry();
    parallel_for(sweeps.size(), [&](std::size_t s) {
      if (!party.joined[s]) party.choices[s] = consensus.choose(sweeps[s]);
    });
    const auto evidence = [&](std::size_t s) {
      return party.joined[s] || party.choices[s].fit.slope < party.choices[s].fit.least_slope()
                 ? 0
                 : party.choices[s].fit.evidence();
    };
    // The surest go first, and the others are then judged against more.
    double surest = 0;
    for (std::size_t s = 0; s < sweeps.size(); ++s) surest = std::max(surest, evidence(s));
    joining.clear();
    for (std::size_t s = 0; s < sweeps.size(); ++s)
      if (evidence(s) > std::clamp(surest / 2, beyond_doubt, ample)) joining.push_back(s);
  }
  return party;
}

/// The sweep that is worth most may be the odd one out, so others lead in turn until a party has the
/// majority.
Party greatest_party(const std::vector<Entries>& sweeps, const Consensus& empty) {
  constexpr int most_leaders = 5;
  std::vector<double> worth(sweeps.size());
  std::ranges::transform(sweeps, worth.begin(), worth_of);
  std::vector<double> unled = worth;
  Party best;
  double best_worth = -1;
  for (int attempt = 0; attempt < most_leaders && best_worth < std::reduce(unled.begin(), unled.end());
       ++attempt) {
    Party party = gather_around(std::ranges::max_element(unled) - unled.begin(), sweeps, empty);
    double total = 0;
    for (std::size_t s = 0; s < sweeps.size(); ++s) {
      if (!party.joined[s]) continue;
      total += worth[s];
      unled[s] = 0;
    }
    if (total > best_worth) std::tie(best, best_worth) = std::pair(std::move(party), total);
  }
  return best;
}

/// For each batch, how many sweeps come before its own.
std::vector<int> places_of_batches(const std::vector<Batch>& batches) {
  std::vector<int> places(batches.size());
  for (std::size_t b = 1; b < batches.size(); ++b)
    places[b] = places[b - 1] + (batches[b].sweep != batches[b - 1].sweep);
  return places;
}

}  // namespace

std::vector<SweepAlignment> align_sweeps(const UnmergedData& data) {
  constexpr double least_sample = 30000, sample_per_sweep = 1500;
  const std::vector<int> places = places_of_batches(data.batches);
  std::vector<SweepAlignment> alignment(places.back() + 1);
  for (std::size_t b = 0; b < places.size(); ++b) alignment[places[b]].sweep = data.batches[b].sweep;
  const ReducedLattice lattice = reduce_lattice(data.cell, *data.group);
  const Rotations rotations = possible_rotations(lattice);
  const LatticeMates sample =
      sample_lattice_mates(data, {}, lattice, rotations,
                           std::max(least_sample, sample_per_sweep * static_cast<double>(alignment.size())));
  const Party party =
      greatest_party(entries_by_sweep(sample, places), Consensus(rotations, sample.set_count()));
  for (std::size_t s = 0; s < alignment.size(); ++s) {
    const auto& [rotation, fit] = party.choices[s];
    SweepAlignment& each = alignment[s];
    if (party.joined[s]) {
      each.verdict = Verdict::Agrees;
    } else if (fit.rules_out_agreement()) {
      each.verdict = Verdict::Disagrees;
    }
    if (each.verdict != Verdict::Untested && s != party.leader) each.correlation = std::min(fit.slope, 1.0);
    each.reindex = {lattice.from_input.combine(rotations[rotation]).combine(lattice.from_input.inverse()).rot,
                    {}};
  }
  return alignment;
}

void apply_alignment(UnmergedData& data, const std::vector<SweepAlignment>& alignment) {
  const std::vector<int> places = places_of_batches(data.batches);
  if (std::ranges::any_of(alignment,
                          [](const SweepAlignment& each) { return each.reindex != gemmi::Op::identity(); })) {
    for (std::size_t b = 0; b < places.size(); ++b)
      reindex_batch(data.batches[b], alignment[places[b]].reindex);
    for_each_index(data.observations.size(), [&](std::size_t i) {
      Observation& each = data.observations[i];
      each.hkl = alignment[places[each.batch]].reindex.apply_to_hkl(each.hkl);
    });
  }
  keep_batches(data, marks_where(places.size(), [&](std::size_t b) {
                 return alignment[places[b]].verdict != Verdict::Disagrees;
               }));
}

}  // namespace harker
