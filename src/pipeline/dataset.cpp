#include "pipeline/dataset.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "formats/reflections/merged_writer.hpp"
#include "formats/reflections/reflection_file.hpp"
#include "formats/reflections/unmerged_writer.hpp"
#include "pipeline/dataset_completion.hpp"
#include "pipeline/dataset_record.hpp"

namespace harker {
namespace {

namespace fs = std::filesystem;

Dataset from_merged(Run& run, const fs::path& path, MergedData merged) {
  const Options& options = run.options;
  if (!options.frames.empty())
    throw InputError(path, "merged data have no frames to choose from; leave out --frames");
  merged.wavelength = options.wavelength.value_or(merged.wavelength);
  if (options.resolution)
    std::erase_if(merged.reflections, [&](const MergedReflection& reflection) {
      return merged.cell.calculate_d(reflection.hkl) < *options.resolution;
    });
  if (merged.reflections.empty())
    throw InputError(path,
                     options.resolution
                         ? "it has no reflection within the limit; check --resolution"
                         : "its lattice's centring forbids all of its reflections; check its space group");
  const Record::Stage stage(run.record, "prepare");
  if (const std::vector<IceBand> bands = find_ice_bands(merged); !bands.empty()) {
    record_ice(run.record, bands, merged);
    std::erase_if(merged.reflections, [&](const MergedReflection& reflection) {
      return is_in_band(bands, merged.cell.calculate_1_d2(reflection.hkl));
    });
  }
  run.record["intensities"]["reflections"] = merged.reflections.size();
  run.record["intensities"]["d_min"] = std::round(resolution_of(merged) * 1e4) / 1e4;
  run.record.say("{} reflections to {:.2f} A", merged.reflections.size(), resolution_of(merged));
  return complete_dataset(run, std::move(merged), GivenGroup::Preferred).data;
}

void keep_frames(UnmergedData& data, const std::vector<FrameRange>& ranges) {
  std::vector<Batch> kept;
  std::vector<int> new_index;
  for (const Batch& batch : data.batches) {
    const bool wanted = std::ranges::any_of(ranges, [&](const FrameRange& range) {
      return range.first <= batch.number && batch.number <= range.last;
    });
    new_index.push_back(wanted ? static_cast<int>(kept.size()) : -1);
    if (wanted) kept.push_back(batch);
  }
  data.batches = std::move(kept);
  for (Observation& observation : data.observations) observation.batch = new_index[observation.batch];
  std::erase_if(data.observations, [](const Observation& observation) { return observation.batch < 0; });
}

Dataset from_unmerged(Run& run, const fs::path& path, UnmergedData data) {
  const int first = data.batches.front().number, last = data.batches.back().number;
  if (!run.options.frames.empty()) keep_frames(data, run.options.frames);
  if (data.observations.empty())
    throw InputError(
        path, fmt::format("--frames selects none of its batches, which run from {} to {}", first, last));
  for (Batch& batch : data.batches) batch.wavelength = run.options.wavelength.value_or(batch.wavelength);
  return merge_observations(run, data);
}

void write_merged(Run& run, const MergedData& merged) {
  MergedData allowed = merged;
  const gemmi::GroupOps operations = allowed.group->operations();
  std::erase_if(allowed.reflections, [&](const MergedReflection& reflection) {
    return operations.is_systematically_absent(reflection.hkl);
  });
  run.output.write("merged.mtz", [&](const fs::path& path) { write_merged_mtz(path, allowed); });
  if (merged.reflections.front().intensity.mean.present())
    run.output.write_text("merged.hkl", shelx_hkl(merged));
}

void write_unmerged(Run& run, const GroupedData& grouped) {
  run.output.write("unmerged.mtz", [&](const fs::path& path) { write_unmerged_mtz(path, grouped); });
}

}  // namespace

Dataset load_dataset(Run& run) {
  const Options& options = run.options;
  if (options.inputs.size() != 1)
    throw InputError("one file of reflections can be read at a time; name only one");
  const fs::path& path = options.inputs.front();
  if (options.beam_px || options.distance_mm)
    throw InputError(path,
                     "--beam and --distance apply to frames, and this holds reflections; leave them out");
  ReflectionFile file = [&] {
    const Record::Stage stage(run.record, "read");
    return read_reflections(path, options.columns);
  }();
  for (const std::string& note : file.notes) run.record.say("{}", note);
  if (auto* merged = std::get_if<MergedData>(&file.content))
    return from_merged(run, path, std::move(*merged));
  return from_unmerged(run, path, std::get<UnmergedData>(std::move(file.content)));
}

void write_dataset(Run& run, const Dataset& data) {
  const Record::Stage stage(run.record, "write");
  write_merged(run, data.merged);
  if (data.scaled) write_unmerged(run, group_equivalents(*data.scaled, {data.merged.group}));
}

void adopt_setting(Run& run, Dataset& data, const Setting& setting) {
  data.candidates = {setting.group};
  if (setting.group != data.merged.group || setting.reindex.rot != gemmi::Op::identity().rot) {
    const Record::Stage stage(run.record, "write");
    data.merged = in_setting(data.merged, setting);
    write_merged(run, data.merged);
    if (data.scaled) {
      GroupedData grouped = group_equivalents(*data.scaled, setting);
      write_unmerged(run, grouped);
      record_statistics(run.record, reported_statistics(grouped, data.merged));
      data.scaled = std::move(grouped.data);
    }
  }
  record_crystal(run.record, data.merged, data.candidates);
}

}  // namespace harker
