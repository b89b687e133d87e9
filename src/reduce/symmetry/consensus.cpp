#include "reduce/symmetry/consensus.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "compute/parallel.hpp"
#include "reduce/symmetry/lattice_mates.hpp"

namespace harker::agreement {
namespace {

Fit fit(const Entries& entries, const Predictions& predictions) {
  double products = 0, squares = 0, chance = 0, reliable = 0;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    // Weak observations count for less than their variance asks, since they are normalised less surely.
    const double predicted = predictions[i].value, variance = signal_variance + entries[i].variance;
    const double weighted = predicted / square(variance);
    products += weighted * entries[i].value;
    squares += weighted * predicted;
    chance += square(weighted) * variance;
    reliable += weighted * predicted * signal_variance / variance;
  }
  return squares > 0 ? Fit{products / squares, square(squares) / chance, reliable / squares} : Fit{};
}

/// Near-symmetry and twinning give two indexings almost the same slope. What tells them apart is how closely
/// each predicts the same entries.
bool fits_closer(const Entries& entries, const Predictions& rival, const Predictions& present) {
  constexpr double sigmas = 3, least_gain = 0.02;  // of an entry's log likelihood; true symmetry gives less
  double gain = 0, squares = 0, count = 0;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (rival[i].value == 0 || present[i].value == 0) continue;
    // Student's distribution with four degrees of freedom, and one width for both.
    const double variance = entries[i].variance + (rival[i].variance + present[i].variance) / 2;
    const auto misfit = [&](const Prediction& each) {
      return 4 * variance + square(entries[i].value - each.value);
    };
    const double difference = 2.5 * std::log(misfit(present[i]) / misfit(rival[i]));
    gain += difference;
    squares += square(difference);
    count += signal_variance / (signal_variance + entries[i].variance);
  }
  return gain > std::max(sigmas * std::sqrt(squares), least_gain * count);
}

}  // namespace

Consensus::Consensus(const Rotations& rotations, std::size_t sets)
    : order_(static_cast<int>(rotations.size())), slots_(sets * rotations.size()), correlations_(order_) {
  for (const gemmi::Op& a : rotations) {
    for (const gemmi::Op& b : rotations) {
      turned_.push_back(position_in(rotations, a.inverse().combine(b)));
      relating_.push_back(position_in(rotations, a.combine(b.inverse())));
    }
  }
}

void Consensus::accumulate(const Entries& entries, int rotation, double sign) {
  constexpr double rounding = 1e-9;
  for (const Entry& entry : entries) {
    Slot& slot = slots_[entry.set * order_ + turned_[rotation * order_ + entry.turn]];
    slot = {slot.sum + sign * entry.value / entry.variance, slot.weight + sign / entry.variance};
    if (slot.weight < rounding) slot = {};
  }
}

void Consensus::learn_symmetry() {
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

Predictions Consensus::predict(const Entries& entries, int rotation) const {
  Predictions predictions(entries.size());
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (i > 0 && entries[i - 1].set == entries[i].set) continue;
    const int turn = turned_[rotation * order_ + entries[i].turn];
    double sum = 0, precision = 1 / signal_variance;
    for (int other = 0; other < order_; ++other) {
      const Slot& slot = slots_[entries[i].set * order_ + other];
      const double correlation = correlations_[relating_[turn * order_ + other]];
      if (slot.weight == 0 || correlation == 0) continue;
      const double weight = 1 / (1 / slot.weight + signal_variance * (1 - square(correlation)));
      sum += weight * correlation * slot.sum / slot.weight;
      precision += weight * square(correlation);
    }
    predictions[i] = {sum / precision, 1 / precision};
  }
  return predictions;
}

Choice Consensus::choose(const Entries& entries) const {
  constexpr double clear_gain = 0.08, telling_information = 5, rival_slope = 0.5;
  std::vector<Predictions> predictions(order_);
  std::vector<Fit> fits(order_);
  parallel_for(order_, [&](std::size_t rotation) {
    predictions[rotation] = predict(entries, static_cast<int>(rotation));
    fits[rotation] = fit(entries, predictions[rotation]);
  });
  int best = static_cast<int>(std::ranges::max_element(fits, {}, &Fit::evidence) - fits.begin());
  if (fits[best].evidence() < std::max(fits[0].evidence(), 0.0) + beyond_doubt / 2 ||
      (fits[0].information > telling_information && fits[best].slope < fits[0].slope + clear_gain))
    best = 0;
  for (int rival = 0; rival < order_; ++rival)
    if (rival != best && fits[rival].slope > rival_slope &&
        fits_closer(entries, predictions[rival], predictions[best]))
      best = rival;
  return {best, fits[best]};
}

}  // namespace harker::agreement
