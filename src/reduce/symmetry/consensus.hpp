#pragma once

#include <vector>

#include "reduce/symmetry/settings.hpp"

namespace harker::agreement {

inline constexpr double signal_variance = 0.4;  // of compressed intensities under Wilson's distribution
inline constexpr double beyond_doubt = 8;       // log odds
// Crystals of one form correlate at 0.8 or more, also with another ligand or after a high dose.
inline constexpr double least_correlation = 0.65;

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

/// The posterior of an entry's true value; 0 if nothing is known.
struct Prediction {
  double value = 0, variance = 0;
};

using Predictions = std::vector<Prediction>;

/// The sweeps that agree so far, merged in P 1, and the symmetry that they show. A rotation is given by its
/// position among the lattice's.
class Consensus {
 public:
  Consensus(const Rotations& rotations, std::size_t sets);

  void add(const Entries& entries, int rotation) { accumulate(entries, rotation, 1); }
  void remove(const Entries& entries, int rotation) { accumulate(entries, rotation, -1); }

  /// Measures how well the reflections that each rotation relates correlate: 1 for symmetry, less for a twin
  /// law, and 0 unless it is clearly more.
  void learn_symmetry();

  /// The indexing that a sweep came in, unless another is clearly better.
  [[nodiscard]] Choice choose(const Entries& entries) const;

 private:
  struct Slot {
    double sum = 0, weight = 0;
  };

  void accumulate(const Entries& entries, int rotation, double sign);
  /// From the reflections that are known to correlate with each. Only the first entry of a set gets one, so
  /// that they are independent.
  [[nodiscard]] Predictions predict(const Entries& entries, int rotation) const;

  int order_;
  std::vector<Slot> slots_;    ///< for each set and turn
  std::vector<int> turned_;    ///< the turn of a mate after reindexing, for each rotation and turn
  std::vector<int> relating_;  ///< the rotation between two turns
  std::vector<double> correlations_;
};

}  // namespace harker::agreement
