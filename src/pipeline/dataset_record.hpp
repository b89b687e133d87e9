#pragma once

#include <span>

#include "pipeline/dataset.hpp"
#include "reduce/merge/merging_statistics.hpp"
#include "reduce/scale/scale.hpp"
#include "reduce/symmetry/align_sweeps.hpp"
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

/// Before the alignment is applied.
void record_alignment(Record& record, const std::vector<Batch>& batches,
                      const std::vector<SweepAlignment>& alignment);
/// For a crystal that can be indexed in several ways: the sweeps that were used although nothing showed
/// theirs.
void record_untested_sweeps(Record& record, const ScaledData& scaled,
                            const std::vector<SweepAlignment>& alignment);

/// The statistics behind a Dataset's merged files, in the shells that are reported.
struct ReportedStatistics {
  MergingStatistics merged;
  std::vector<MergingStatistics> by_wavelength;
};

ReportedStatistics reported_statistics(const Dataset& data);
/// The keys of report.json alone; they change a little with the screw axes.
void record_statistics(Record& record, const ReportedStatistics& statistics);
/// The tables in the log, a line of each for the terminal, and the anomalous signal.
void tabulate_statistics(Record& record, const Dataset& data, const ReportedStatistics& statistics);

}  // namespace harker
