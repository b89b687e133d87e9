#pragma once

#include <span>

#include "crystal/equivalents.hpp"

namespace harker {

/// The mean of scaled observations, weighted by their sigmas; missing if there are none.
Measurement weighted_mean(std::span<const Observation> observations);

/// Merged intensities of the reflections down to `d_min`. `anomalous_variance`, of half the Bijvoet
/// difference, runs parallel to the unique reflections: the larger it is, the more equally the two mates
/// count in their mean.
MergedData merge_equivalents(const GroupedData& scaled, std::span<const float> anomalous_variance,
                             double d_min);

}  // namespace harker
