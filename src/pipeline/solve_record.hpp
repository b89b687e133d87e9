#pragma once

#include "pipeline/run.hpp"
#include "solve/place/existing.hpp"
#include "solve/place/free_fit.hpp"
#include "solve/place/placement.hpp"

// The `placement` keys of the report, and the log's account of molecular replacement.

namespace harker {

void record_existing_fit(Record& record, const ExistingFit& fit);

/// The log's table of the steps of a search.
void record_steps(Run& run, const Placement& placement);

/// How the models were prepared, each step of the search, and the space groups tried.
void record_search(Run& run, const Placement& placement,
                   const std::vector<const gemmi::SpaceGroup*>& candidates);

/// A model in place to which a search has added copies.
void record_completion(Run& run, const ExistingFit& fit, Placement more);

/// One of the refinements that judge an uncertain placement.
void record_trial(Record& record, const Candidate& candidate, double r_free, const FreeFit& free);

/// That of the candidate which is reported.
void record_winning_trial(Record& record, double r_free, const FreeFit& free);

/// The verdict as it finally stands, the pieces placed, and the findings.
void record_verdict(Run& run, const Placement& placement);

}  // namespace harker
