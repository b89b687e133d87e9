#pragma once

#include <span>

#include <optional>
#include "reduce/merge/merging_statistics.hpp"

namespace harker {

inline constexpr double limiting_cc_half = 0.3;

struct ResolutionLimit {
  enum class Reason { Signal, Completeness, Edge };
  double d_min = 0;  ///< 0 at the edge: everything is kept
  Reason reason = Reason::Edge;
};

/// Where a curve fitted to CC1/2 in all the shells falls to limiting_cc_half, or else where the detector's
/// corners thin the data out. A few shells that ice has spoilt, or flattered, do not move the curve.
ResolutionLimit choose_resolution(std::span<const ShellStatistics> shells);

/// The same from the observations.
ResolutionLimit choose_resolution(const GroupedData& scaled);

/// The same limit within 20 degrees of a direction, given in reciprocal-lattice units, and of its symmetry
/// mates. It is the edge of the data if they are strong there, and 0 if too few lie in that direction.
double directional_limit(const GroupedData& scaled, const gemmi::Vec3& direction);

/// Anomalous differences that correlate less than this between halves seldom help to find heavy atoms.
inline constexpr double phasing_cc_anomalous = 0.3;

struct AnomalousSignal {
  double d_min = 0;                 ///< to which the halves' differences correlate at 0.15 or more
  std::optional<double> d_phasing;  ///< the same for phasing_cc_anomalous
};

/// Nothing unless the correlation in the inner shells is beyond chance.
std::optional<AnomalousSignal> anomalous_signal(std::span<const ShellStatistics> shells);

}  // namespace harker
