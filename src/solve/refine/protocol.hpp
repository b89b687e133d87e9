#pragma once

#include "solve/refine/refine.hpp"

namespace harker {

/// Runs the cycles of a refinement on `result.model` against `result.data`, choosing resolution, weights, B
/// model and the end from the fit alone, and fills in the rest of `result` but for the anomalous map.
void run_protocol(Refinement& result, RefineOptions& options, const Progress& progress);

}  // namespace harker
