#pragma once

#include <optional>

#include "reduce/geometry/geometry_filter.hpp"
#include "reduce/integrate/measure.hpp"
#include "reduce/integrate/profile_learner.hpp"

namespace harker {

/// What a strong reflection teaches.
struct Reference {
  IndexedSpot centroid;
  ProfileEvidence evidence;
};

std::optional<Reference> reference_of(const BoxSums& sums, const Shoebox& box, const ReflectionModel& model);

}  // namespace harker
