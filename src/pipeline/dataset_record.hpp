#pragma once

#include <span>

#include "reduce/merge/merging_statistics.hpp"
#include "reduce/scale/scale.hpp"
#include "reduce/symmetry/laue_group.hpp"
#include "report/record.hpp"
#include "report/rounding.hpp"
#include "statistics/ice.hpp"

namespace harker {

// What the stages between observations and a Dataset have to say.

void record_crystal(Record& record, const MergedData& data,
                    std::span<const gemmi::SpaceGroup* const> candidates);

/// `chosen` is one of the analysis's candidates: the first, unless `option` demanded another.
void record_laue_group(Record& record, const LaueAnalysis& analysis, const LaueCandidate& chosen,
                       const std::string& option);

/// `data` still hold the reflections in the bands, which the caller leaves out.
void record_ice(Record& record, const std::vector<IceBand>& bands, const MergedData& data);

/// `blank` are indices of batches, as are the scaled data's faulty frames.
void record_scaling(Record& record, const ScaledData& scaled, const std::vector<int>& blank, double d_min);

/// The statistics of the observations behind `merged`, in the shells that are reported.
MergingStatistics reported_statistics(const GroupedData& scaled, const MergedData& merged);
/// The keys of report.json alone; they change a little with the screw axes.
void record_statistics(Record& record, const MergingStatistics& statistics);
/// The table in the log, and a line of it for the terminal.
void tabulate_statistics(Record& record, const MergingStatistics& statistics);

}  // namespace harker
