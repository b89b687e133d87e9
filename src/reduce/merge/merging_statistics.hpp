#pragma once

#include <vector>

#include <functional>
#include "crystal/equivalents.hpp"

namespace harker {

/// Friedel mates count as equivalent unless a name says anomalous. What could not be measured is NaN.
struct ShellStatistics {
  double d_max = 0, d_min = 0;
  std::size_t observations = 0;
  std::size_t unique = 0;
  std::size_t repeated = 0;  ///< unique reflections with two observations or more
  double completeness = NAN;
  double anomalous_completeness = NAN;  ///< acentric reflections with both mates
  double multiplicity = NAN;
  double i_over_sigma = NAN;
  double r_merge = NAN;
  double r_meas = NAN;  ///< Diederichs & Karplus 1997, Nat. Struct. Biol. 4, 269
  double r_pim = NAN;
  double cc_half = NAN;  ///< Karplus & Diederichs 2012, Science 336, 1030
  double cc_anomalous = NAN;
  double anomalous_z = NAN;          ///< cc_anomalous over what chance gives
  double cc_half_from_sigmas = NAN;  ///< what CC1/2 would be if the sigmas are right
};

struct MergingStatistics {
  ShellStatistics overall;
  std::vector<ShellStatistics> shells;  ///< of equal volume, innermost first
};

/// Chooses a part of reciprocal space by its unique indices.
using Region = std::function<bool(const gemmi::Miller&)>;

/// Statistics of scaled observations down to `d_min`, without those that the space group forbids.
/// There are fewer than `max_shells` where reflections are few.
MergingStatistics merging_statistics(const GroupedData& scaled, double d_min, int max_shells,
                                     const Region& region = {});

}  // namespace harker
