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
  run.record["intensities"]["d_min"] = rounded(resolution_of(merged));
  run.record.say("{} reflections to {:.2f} A", merged.reflections.size(), resolution_of(merged));
  return complete_dataset(run, demands_of(options), std::move(merged), GivenGroup::Preferred).data;
}

void keep_frames(UnmergedData& data, const std::vector<FrameRange>& ranges) {
  std::vector<Batch> kept;
  std::vector<int> new_index;
  for (const Batch& batch : data.batches) {
    const bool wanted = selects(ranges, batch.number);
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
  const fs::path& path = run.options.inputs.front();
  ReflectionFile file = [&] {
    const Record::Stage stage(run.record, "read");
    return read_reflections(path, run.options.columns);
  }();
  for (const std::string& note : file.notes) run.record.say("{}", note);
  if (auto* merged = std::get_if<MergedData>(&file.content))
    return from_merged(run, path, std::move(*merged));
  return from_unmerged(run, path, std::get<UnmergedData>(std::move(file.content)));
}

void write_dataset(Run& run, const Dataset& data) {
  const Record::Stage stage(run.record, "write");
  write_merged(run, data.merged);
  if (data.scaled) write_unmerged(run, *data.scaled);
}

void adopt_setting(Run& run, Dataset& data, const Setting& setting) {
  const gemmi::GroupOps before = data.merged.group->operations();
  gemmi::GroupOps after = before;
  after.change_basis_backward(setting.reindex);
  if (!after.has_same_rotations(setting.group->operations()))
    throw InputError(
        run.options.inputs.front(),
        fmt::format("its point group is that of {}, and the model's is that of {}; give unmerged "
                    "data with --space-group, or place the model with `harker run`",
                    data.merged.group->xhm(), setting.group->xhm()));
  if (!run.options.reference.empty() && before.find_by_rotation(setting.reindex.rot) == nullptr)
    throw InputError(
        run.options.reference,
        fmt::format("the model fits another indexing ({}) than this; give a model that was refined "
                    "against it, or leave out --reference",
                    setting.reindex.as_hkl().triplet()));
  data.candidates = {setting.group};
  if (setting.group != data.merged.group || setting.reindex.rot != gemmi::Op::identity().rot) {
    const Record::Stage stage(run.record, "write");
    data.merged = in_setting(data.merged, setting);
    write_merged(run, data.merged);
    if (data.scaled) {
      data.scaled = regroup(std::move(*data.scaled), setting);
      write_unmerged(run, *data.scaled);
      record_statistics(run.record, reported_statistics(*data.scaled, data.merged));
    }
  }
  record_crystal(run.record, data.merged, data.candidates);
}

}  // namespace harker
