#pragma once

#include <span>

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

}  // namespace harker
