#include "reduce/symmetry/align_sweeps.hpp"

#include <algorithm>
#include <numeric>

#include "base/units.hpp"
#include "crystal/equivalents.hpp"
#include "reduce/symmetry/consensus.hpp"
#include "reduce/symmetry/lattice_mates.hpp"
#include "reduce/symmetry/laue_group.hpp"

namespace harker {
namespace {

using namespace agreement;
using Verdict = SweepAlignment::Verdict;

constexpr double rough_variance = 0.02;  // that rough scaling leaves in compressed intensities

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
  // Those that joined early were judged against little, so each is judged again against all the others.
  for (std::size_t s = 0; s < sweeps.size(); ++s) {
    if (!party.joined[s] || s == leader) continue;
    consensus.remove(sweeps[s], party.choices[s].rotation);
    party.choices[s] = consensus.choose(sweeps[s]);
    consensus.add(sweeps[s], party.choices[s].rotation);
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
