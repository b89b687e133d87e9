#include "pipeline/dataset_wavelengths.hpp"

#include "crystal/wavelengths.hpp"
#include "pipeline/dataset_diagnoses.hpp"
#include "pipeline/dataset_record.hpp"
#include "reduce/merge/free_flags.hpp"
#include "reduce/merge/merge.hpp"
#include "reduce/merge/resolution.hpp"
#include "reduce/symmetry/reference.hpp"
#include "statistics/french_wilson.hpp"
#include "statistics/tncs.hpp"

namespace harker {
namespace {

/// Returns the marks of the unique reflections that are left.
Marks keep_wavelength(GroupedData& scaled, double wavelength) {
  const Wavelengths all = wavelengths_of(scaled.data.batches);
  const std::vector<Observation>& observations = scaled.data.observations;
  return keep_observations(scaled, marks_where(observations.size(), [&](std::size_t i) {
                             return all.values[all.of_batch[observations[i].batch]] == wavelength;
                           }));
}

std::ptrdiff_t count_strong(const MergedData& data) {
  constexpr float strong = 2;
  return std::ranges::count_if(data.reflections, [](const MergedReflection& each) {
    return each.intensity.mean.value > strong * each.intensity.mean.sigma;
  });
}

/// The share that `part` has of the reflections of `whole` within its own limit.
double share_of(const MergedData& part, const MergedData& whole) {
  const double d_min = resolution_of(part);
  return static_cast<double>(part.reflections.size()) /
         std::ranges::count_if(whole.reflections, [&](const MergedReflection& each) {
           return whole.cell.calculate_d(each.hkl) >= d_min;
         });
}

}  // namespace

GroupedData at_wavelength(GroupedData scaled, double wavelength) {
  keep_wavelength(scaled, wavelength);
  return scaled;
}

std::string file_stem_of(const MergedData& wavelength) {
  return fmt::format("merged-{:.5f}", wavelength.wavelength);
}

std::vector<MergedData> merge_wavelengths(Run& run, const ScaledData& scaled, double d_min) {
  const std::vector<double> wavelengths = wavelengths_of(scaled.grouped.data.batches).values;
  if (wavelengths.size() < 2) return {};
  std::vector<MergedData> apart;
  Json entries = Json::array();
  for (std::size_t w = 0; w < wavelengths.size(); ++w) {
    GroupedData own = scaled.grouped;
    std::vector<float> anomalous_variance = scaled.anomalous_variance;
    keep_marked(anomalous_variance, keep_wavelength(own, wavelengths[w]));
    MergedData merged =
        merge_equivalents(own, anomalous_variance,
                          run.options.resolution ? d_min : std::max(d_min, choose_resolution(own).d_min));
    if (merged.reflections.empty()) continue;
    merged.wavelength = wavelengths[w];
    entries.push_back(
        {{"wavelength", rounded(merged.wavelength, 5)}, {"file", file_stem_of(merged) + ".mtz"}});
    if (w < scaled.isa_by_wavelength.size() && scaled.isa_by_wavelength[w])
      entries.back()["isa"] = rounded(*scaled.isa_by_wavelength[w]);
    apart.push_back(std::move(merged));
  }
  if (!apart.empty()) run.record["merge"]["wavelengths"] = entries;
  return apart;
}

void add_wavelengths(Run& run, Dataset& data, const std::vector<MergedData>& apart, const Setting& setting) {
  constexpr double enough = 0.9;  // of the reflections that all wavelengths have together
  for (const MergedData& each : apart) {
    MergedData& own = data.by_wavelength.emplace_back(in_setting(each, setting));
    std::vector<float> expected = expected_intensities(own, fit_wilson(own));
    allow_for_pseudo_translation(own, expected);
    add_amplitudes(own, expected);
    copy_free_flags(own, data.merged);
    complete_free_flags(own);
  }
  const auto best = std::ranges::max_element(data.by_wavelength, {}, [&](const MergedData& each) {
    return std::pair(std::min(share_of(each, data.merged), enough), count_strong(each));
  });
  const double share = share_of(*best, data.merged);
  data.merged_apart = share >= enough;
  if (!data.merged_apart) {
    run.record.add(
        {"several_wavelengths",
         fmt::format(
             "The best of the {} wavelengths has only {:.0f}% of the reflections, so merged.mtz holds "
             "all together, which mixes their anomalous signals. For those use the file of "
             "each wavelength, such as {}.mtz.",
             apart.size(), 100 * share, file_stem_of(*best))});
    return;
  }
  data.merged = *best;
  Json& merge = run.record["merge"];
  const Json entry = merge["wavelengths"][best - data.by_wavelength.begin()];
  merge["wavelength"] = entry["wavelength"];
  if (entry.contains("isa")) merge["isa"] = entry["isa"];
  run.record.note(
      {"merged_apart",
       fmt::format("The {} wavelengths were scaled together and merged apart, each to a file such as {}.mtz. "
                   "merged.mtz repeats that one, which has the most strong reflections.",
                   apart.size(), file_stem_of(*best))});
}

}  // namespace harker
