#pragma once

#include "report/record.hpp"
#include "solve/refine/refine.hpp"

namespace harker {

/// The statistics, blobs, ligands, anomalous peaks, validation and findings of a refinement.
void record_refinement(Record& record, const Refinement& refinement);

}  // namespace harker
