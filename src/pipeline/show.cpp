#include "pipeline/show.hpp"

#include <gemmi/calculate.hpp>

#include "base/errors.hpp"
#include "formats/models/model_file.hpp"
#include "formats/reflections/reflection_file.hpp"
#include "pipeline/sweep_input.hpp"
#include "report/rounding.hpp"
#include "report/summary.hpp"

namespace harker {
namespace {

Json describe_sweep(const FrameSet& frames, const Options& options) {
  const Detector& detector = frames.sweep.detector;
  Json json{{"format", frames.format}};
  if (!frames.detector_name.empty()) json["detector"] = frames.detector_name;
  json.update(sweep_json(frames.sweep));
  json["panels"] = detector.panels.size();
  json["polarisation"] = frames.sweep.horizontal_polarisation;
  if (detector.thickness_mm > 0) json["sensor_mm"] = rounded(detector.thickness_mm);
  if (detector.saturation < INT32_MAX) json["saturation"] = detector.saturation;
  if (!detector.counts_photons) json["pedestal"] = detector.pedestal;
  json["masked_pixels"] = frames.mask.pixel_count();
  if (const std::vector<int> missing = missing_frames(frames.sweep, options); !missing.empty())
    json["missing_frames"] = format_frame_numbers(missing);
  for (const auto& file : frames.missing_files) json["missing_files"].push_back(file.string());
  for (const auto& [quantity, origin] : frames.origins) json["sources"][quantity] = origin;
  return json;
}

/// The first sweep's keys stand at the top level.
Json describe_frames(const Options& options) {
  const std::vector<FrameSet> sweeps = open_frames(options.inputs, frame_options(options));
  Json json = describe_sweep(sweeps.front(), options);
  for (const FrameSet& frames : std::span(sweeps).subspan(1))
    json["further_sweeps"][frames.path.string()] = describe_sweep(frames, options);
  return json;
}

Json describe_crystal(const char* format, const gemmi::UnitCell& cell, const gemmi::SpaceGroup* group) {
  Json json{{"format", format}};
  if (cell.is_crystal()) json["cell"] = {cell.a, cell.b, cell.c, cell.alpha, cell.beta, cell.gamma};
  if (cell.is_crystal() && group != nullptr) json["space_group"] = group->xhm();
  return json;
}

template <typename Rows>
void describe_rows(const gemmi::UnitCell& cell, const Rows& rows, Json& json) {
  json["reflections"] = rows.size();
  double highest = 0;
  for (const auto& row : rows) highest = std::max(highest, cell.calculate_1_d2(row.hkl));
  if (highest > 0) json["d_min"] = rounded(1 / std::sqrt(highest));
}

Json describe_reflections(const Options& options) {
  const ReflectionFile file = read_reflections(options.inputs.front(), options.columns);
  Json json;
  if (const auto* merged = std::get_if<MergedData>(&file.content)) {
    json = describe_crystal("merged reflections", merged->cell, merged->group);
    describe_rows(merged->cell, merged->reflections, json);
  } else {
    const auto& unmerged = std::get<UnmergedData>(file.content);
    json = describe_crystal("unmerged reflections", unmerged.cell, unmerged.group);
    describe_rows(unmerged.cell, unmerged.observations, json);
    json["batches"] = unmerged.batches.size();
  }
  json["notes"] = file.notes;
  return json;
}

Json describe_model(const Options& options) {
  const gemmi::Structure model = read_model(options.inputs.front());
  Json json = describe_crystal("model", model.cell, model.find_spacegroup());
  json["models"] = model.models.size();
  json["atoms"] = gemmi::count_atom_sites(model.first_model());
  for (const gemmi::Chain& chain : model.first_model().chains)
    json["chains"][chain.name] = fmt::format("{} residues", chain.residues.size());
  return json;
}

std::string as_lines(const Json& json, int indent) {
  std::string text;
  for (const auto& [key, value] : json.items()) {
    const bool is_nested = value.is_object() || (value.is_array() && !value.empty() && value[0].is_string());
    const std::string label = json.is_array() ? "" : fmt::format("{:<16}", key);
    if (is_nested)
      text += fmt::format("{:{}}{}\n{}", "", indent, key, as_lines(value, indent + 2));
    else
      text += fmt::format("{:{}}{}{}\n", "", indent, label,
                          value.is_string() ? value.get<std::string>() : value.dump());
  }
  return text;
}

}  // namespace

std::string show(const Options& options, bool as_json) {
  const std::filesystem::path& input = options.inputs.front();
  const bool is_frames = holds_frames(input);
  const bool is_reflections = !is_frames && is_reflection_file(input);
  if (!is_frames && options.inputs.size() > 1)
    throw InputError(options.inputs[1], "one file is shown at a time; leave this one out");
  if (!is_frames && (options.beam_px || options.distance_mm || options.wavelength))
    throw InputError(input, "--beam, --distance and --wavelength apply only to frames; leave them out");
  const Json json = is_frames ? describe_frames(options)
                              : (is_reflections ? describe_reflections(options) : describe_model(options));
  return as_json ? json_text(json) : as_lines(json, 0);
}

}  // namespace harker
