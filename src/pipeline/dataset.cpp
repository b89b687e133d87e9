#include "pipeline/dataset.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "formats/reflections/merged_writer.hpp"
#include "formats/reflections/reflection_file.hpp"
#include "reduce/merge/free_flags.hpp"
#include "reduce/symmetry/screw_axes.hpp"
#include "statistics/french_wilson.hpp"
#include "statistics/wilson.hpp"

namespace harker {
namespace {

void record_crystal(Record& record, const MergedData& data) {
  const gemmi::UnitCell& cell = data.cell;
  record["crystal"]["cell"] = {cell.a, cell.b, cell.c, cell.alpha, cell.beta, cell.gamma};
  record["crystal"]["space_group"] = data.group->xhm();
}

Dataset complete_merged(Run& run, MergedData merged) {
  const std::filesystem::path& path = run.options.inputs.front();
  if (run.options.resolution)
    std::erase_if(merged.reflections, [&](const MergedReflection& reflection) {
      return merged.cell.calculate_d(reflection.hkl) < *run.options.resolution;
    });
  if (merged.reflections.empty()) throw InputError(path, "no reflection is left; check --resolution");
  const std::vector<float> expected = expected_intensities(merged, fit_wilson(merged));
  add_amplitudes(merged, expected);
  complete_free_flags(merged);
  Dataset data;
  if (const gemmi::SpaceGroup* group = run.options.space_group) {
    if (!group->operations().has_same_rotations(merged.group->operations()) ||
        group->centring_type() != merged.group->centring_type())
      throw InputError(path,
                       "it was merged in another point group than --space-group names; give unmerged data");
    data.candidates = {group};
  } else {
    for (const GroupEvidence& evidence : weigh_screw_axes(merged, expected))
      if (evidence.plausible) data.candidates.push_back(evidence.group);
    if (std::erase(data.candidates, merged.group) > 0) {
      data.candidates.insert(data.candidates.begin(), merged.group);
    } else {
      data.candidates.push_back(merged.group);
    }
  }
  data.merged = in_setting(merged, {data.candidates.front()});
  record_crystal(run.record, data.merged);
  run.record.say("{} reflections to {:.2f} A in {} ({} candidate groups)", data.merged.reflections.size(),
                 resolution_of(data.merged), data.merged.group->xhm(), data.candidates.size());
  return data;
}

}  // namespace

Dataset merge_observations(Run&, const UnmergedData&) { throw std::logic_error("not written yet"); }

Dataset load_dataset(Run& run) {
  if (run.options.inputs.size() != 1) throw InputError("name one file of reflections");
  const Record::Stage stage(run.record, "read");
  ReflectionFile file = read_reflections(run.options.inputs.front(), run.options.columns);
  for (const std::string& note : file.notes) run.record.say("{}", note);
  return complete_merged(run, std::get<MergedData>(std::move(file.content)));
}

void write_dataset(Run& run, const Dataset& data) {
  const Record::Stage stage(run.record, "write");
  MergedData allowed = data.merged;
  const gemmi::GroupOps operations = allowed.group->operations();
  std::erase_if(allowed.reflections, [&](const MergedReflection& reflection) {
    return operations.is_systematically_absent(reflection.hkl);
  });
  run.output.write("merged.mtz", [&](const std::filesystem::path& path) { write_merged_mtz(path, allowed); });
  if (data.merged.reflections.front().intensity.mean.present())
    run.output.write_text("merged.hkl", shelx_hkl(data.merged));
}

void adopt_setting(Run& run, Dataset& data, const Setting& setting) {
  data.candidates = {setting.group};
  if (setting.group == data.merged.group && setting.reindex.rot == gemmi::Op::identity().rot) return;
  data.merged = in_setting(data.merged, setting);
  record_crystal(run.record, data.merged);
  write_dataset(run, data);
}

}  // namespace harker
