#include <algorithm>

#include "base/errors.hpp"
#include "pipeline/dataset_completion.hpp"
#include "pipeline/dataset_record.hpp"
#include "reduce/merge/merge.hpp"
#include "reduce/merge/resolution.hpp"
#include "reduce/scale/frame_checks.hpp"
#include "statistics/twinning.hpp"
#include "statistics/wilson.hpp"

namespace harker {
namespace {

/// The likeliest Laue group, or the likeliest that is the one demanded.
const LaueCandidate& choose_laue_group(const Run& run, const Demands& demands, const LaueAnalysis& analysis) {
  for (const LaueCandidate& candidate : analysis.candidates)
    if (demands.group == nullptr ||
        !settings_for(analysis.lattice, candidate.rotations, *demands.group).empty())
      return candidate;
  const gemmi::UnitCell& cell = analysis.lattice.cell;
  throw InputError(run.options.inputs.front(),
                   fmt::format("its lattice (reduced cell {:.2f} {:.2f} {:.2f} {:.1f} {:.1f} {:.1f}) cannot "
                               "have the symmetry of {}; "
                               "check {}",
                               cell.a, cell.b, cell.c, cell.alpha, cell.beta, cell.gamma,
                               demands.group->xhm(), demands.option));
}

/// Ice adds to equivalents alike, so it shows only in their means. Returns the observations that it has not
/// biased, or nothing if that is all of them.
std::optional<UnmergedData> without_ice(Run& run, const UnmergedData& data, const Setting& setting,
                                        const ScaledData& scaled) {
  const Record::Stage stage(run.record, "scale");
  const MergedData merged = merge_equivalents(scaled.grouped, scaled.anomalous_variance, 0);
  const std::vector<IceBand> bands = find_ice_bands(merged);
  if (bands.empty()) return std::nullopt;
  record_ice(run.record, bands, merged);
  UnmergedData clean = data;
  std::erase_if(clean.observations, [&](const Observation& observation) {
    return is_in_band(bands, merged.cell.calculate_1_d2(setting.reindex.apply_to_hkl(observation.hkl)));
  });
  return clean;
}

/// A deep twin's law agrees nearly as well as true symmetry. If the merged intensities are those of a twin
/// and no law is left to explain them, a small shortfall in agreement is enough to give the law away.
LaueAnalysis allowing_for_twinning(LaueAnalysis analysis, const ScaledData& scaled) {
  LaueAnalysis as_twin = weighed_as_twin(analysis);
  if (as_twin.candidates[0].rotations.size() >= analysis.candidates[0].rotations.size()) return analysis;
  const MergedData merged = merge_equivalents(scaled.grouped, scaled.anomalous_variance, 0);
  const std::optional<TwinAnalysis> twinning =
      analyse_twinning(merged, expected_intensities(merged, fit_wilson(merged)));
  if (twinning && twinning->twinned && !twinning->law) return as_twin;
  return analysis;
}

/// Scaling needs a symmetry, and a twin or a pseudo-symmetry shows clearly only in scaled data. So the
/// symmetry is weighed again with the scales, and if the answer changes the data are scaled again.
ScaledData scale_in_best_group(Run& run, const Demands& demands, const UnmergedData& observations) {
  const UnmergedData* data = &observations;
  Setting setting;
  const auto analyse = [&](const ScaledData* scaled) {
    const Record::Stage stage(run.record, "symmetry");
    LaueAnalysis analysis = scaled == nullptr
                                ? analyse_laue_group(*data)
                                : allowing_for_twinning(analyse_laue_group(*data, scaled->scales), *scaled);
    setting = conventional_setting(analysis.lattice, choose_laue_group(run, demands, analysis).rotations);
    return analysis;
  };
  const auto scale = [&] {
    const Record::Stage stage(run.record, "scale");
    return scale_observations(group_equivalents(*data, setting));
  };
  const LaueAnalysis first = analyse(nullptr);
  ScaledData scaled = scale();
  const std::optional<UnmergedData> clean = without_ice(run, observations, setting, scaled);
  if (clean) {
    data = &*clean;
    scaled = scale();
  }
  const LaueAnalysis second = scaled.sigma_factor ? analyse(&scaled) : first;
  const LaueCandidate& chosen = choose_laue_group(run, demands, second);
  if (chosen.rotations != choose_laue_group(run, demands, first).rotations) scaled = scale();
  record_laue_group(run.record, second, chosen, demands.option);
  return scaled;
}

double resolution_limit(Run& run, const GroupedData& scaled) {
  constexpr int shells = 40;
  if (run.options.resolution) return *run.options.resolution;
  const ResolutionLimit limit = choose_resolution(merging_statistics(scaled, 0, shells).shells);
  if (limit.reason == ResolutionLimit::Reason::Signal)
    run.record.say("CC1/2 falls to {} at {:.2f} A, which is taken as the limit", limiting_cc_half,
                   limit.d_min);
  if (limit.reason == ResolutionLimit::Reason::Completeness)
    run.record.say("The data are still strong where they thin out at {:.2f} A, which is taken as the limit",
                   limit.d_min);
  return limit.d_min;
}

Dataset merge_usable(Run& run, const UnmergedData& observations, const std::vector<int>& blank) {
  const Demands demands = demands_of(run.options);
  ScaledData scaled = scale_in_best_group(run, demands, observations);
  const Record::Stage stage(run.record, "merge");
  const double d_min = resolution_limit(run, scaled.grouped);
  MergedData merged = merge_equivalents(scaled.grouped, scaled.anomalous_variance, d_min);
  if (merged.reflections.empty() && run.options.resolution)
    throw InputError(run.options.inputs.front(),
                     fmt::format("it has no reflection within {} A; check --resolution", d_min));
  if (merged.reflections.empty()) throw ScienceFailure("No observation survived scaling.");
  record_scaling(run.record, scaled, blank, resolution_of(merged));

  auto [data, setting] = complete_dataset(run, demands, std::move(merged), GivenGroup::PointGroupOnly);
  data.scaled = regroup(std::move(scaled.grouped), setting);
  const MergingStatistics statistics = reported_statistics(*data.scaled, data.merged);
  record_statistics(run.record, statistics);
  tabulate_statistics(run.record, statistics);
  return std::move(data);
}

}  // namespace

Dataset merge_observations(Run& run, const UnmergedData& observations) {
  if (observations.observations.empty())
    throw ScienceFailure("No reflection was recorded whole enough to be merged.");
  const std::vector<int> blank = find_blank_frames(observations);
  if (blank.empty()) return merge_usable(run, observations, blank);
  UnmergedData usable = observations;
  std::erase_if(usable.observations,
                [&](const Observation& each) { return std::ranges::binary_search(blank, each.batch); });
  return merge_usable(run, usable, blank);
}

}  // namespace harker
