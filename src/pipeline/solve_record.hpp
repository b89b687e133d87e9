#pragma once

#include "pipeline/run.hpp"
#include "solve/place/existing.hpp"
#include "solve/place/placement.hpp"

// The `placement` keys of the report, and the log's account of molecular replacement.

namespace harker {

void record_existing_fit(Record& record, const ExistingFit& fit);

/// How the models were prepared, each step of the search, and the space groups tried.
void record_search(Run& run, const Placement& placement,
                   const std::vector<const gemmi::SpaceGroup*>& candidates);

/// The refinement that was to judge an uncertain placement.
void record_trial(Record& record, const Placement& placement, double r_free, double limit);

/// The verdict as it finally stands, the pieces placed, and the findings.
void record_verdict(Run& run, const Placement& placement);

}  // namespace harker
