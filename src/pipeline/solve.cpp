#include "pipeline/solve.hpp"

#include "base/errors.hpp"
#include "formats/models/model_file.hpp"
#include "formats/models/sequence_file.hpp"
#include "pipeline/refinement.hpp"
#include "pipeline/solve_record.hpp"
#include "solve/place/chance.hpp"

namespace harker {
namespace {

struct Placed {
  gemmi::Structure model;
  std::optional<Refinement> refinement;  ///< if one was needed to judge the placement
};

std::optional<ExistingFit> adopt_if_fits(Run& run, Dataset& data, const gemmi::Structure& model) {
  const Record::Stage stage(run.record, "place");
  std::optional<ExistingFit> fit = find_existing_fit(
      data.merged, data.candidates, run.options.space_group ? OwnGroup::Refused : OwnGroup::Allowed, model);
  if (fit) adopt_fit(run, data, fit->setting, fit->model);
  return fit;
}

std::optional<gemmi::Structure> already_placed(Run& run, Dataset& data,
                                               const std::vector<gemmi::Structure>& models) {
  const Options& options = run.options;
  const bool asks_for_search = models.size() != 1 || options.models.front().copies.value_or(1) != 1 ||
                               !options.fixed.empty() || !options.sequence.empty();
  std::optional<ExistingFit> fit = asks_for_search ? std::nullopt : adopt_if_fits(run, data, models.front());
  if (!fit) return std::nullopt;
  record_existing_fit(run.record, *fit);
  return std::move(fit->model);
}

std::optional<gemmi::Structure> fixed_part(Run& run, Dataset& data) {
  const std::filesystem::path& path = run.options.fixed;
  if (path.empty()) return std::nullopt;
  std::optional<ExistingFit> fit = adopt_if_fits(run, data, read_model(path));
  if (!fit)
    throw InputError(path, "it does not fit the data where it stands; give it as a --model to search for it");
  run.record.say("The fixed part fits in {}: LLG {:.0f}", fit->setting.group->xhm(), fit->llg);
  return std::move(fit->model);
}

Placement search_for(Run& run, Dataset& data, const std::vector<gemmi::Structure>& models) {
  const std::optional<gemmi::Structure> fixed = fixed_part(run, data);
  PlacementOptions known{fixed ? &*fixed : nullptr};
  if (!run.options.sequence.empty()) known.sequences = read_sequences(run.options.sequence);
  const Record::Stage stage(run.record, "place");
  std::vector<ModelToPlace> requests;
  for (std::size_t i = 0; i < models.size(); ++i) {
    const ModelOption& option = run.options.models[i];
    if (!can_be_placed(models[i]))
      throw InputError(option.path,
                       "it holds no protein or nucleic acid chain to search with; give a model that does");
    requests.push_back({&models[i], option.copies});
  }
  Placement placement = place_models(data.merged, data.candidates, requests, known, stage.progress());
  record_search(run, placement, data.candidates);
  return placement;
}

/// Refines an uncertain placement, which is solved if its R-free is then beyond chance.
Refinement judge_by_refinement(Run& run, const MergedData& data, Placement& placement) {
  Refinement refinement = refine_placed(run, data, placement.model);
  const double limit = convincing_r_free(data, placement.z);
  record_trial(run.record, placement, refinement.r.free, limit);
  if (refinement.r.free < limit) placement.verdict = Verdict::Solved;
  return refinement;
}

Placed place_by_search(Run& run, Dataset& data, const std::vector<gemmi::Structure>& models) {
  Placement placement = search_for(run, data, models);
  Placed placed;
  if (placement.verdict != Verdict::Failed) {
    const MergedData in_group = in_setting(data.merged, {placement.group});
    set_crystal(placement.model, in_group.cell, *placement.group);
    if (placement.verdict == Verdict::Uncertain && placement.r_free_can_judge)
      placed.refinement = judge_by_refinement(run, in_group, placement);
  }
  record_verdict(run, placement);
  if (placement.verdict == Verdict::Failed)
    throw ScienceFailure("No placement: " + placement.doubt +
                         ". Try a closer model, such as a predicted one.");
  adopt_setting(run, data, {placement.group});
  if (placement.verdict == Verdict::Uncertain) {
    run.output.write_text("candidate.cif", mmcif_text(placement.model));
    throw ScienceFailure("No certain placement: " + placement.doubt + ". It is left as candidate.cif.");
  }
  placed.model = std::move(placement.model);
  return placed;
}

Placed place_and_write(Run& run, Dataset& data, const std::vector<gemmi::Structure>& models) {
  std::optional<gemmi::Structure> existing = already_placed(run, data, models);
  Placed placed = existing ? Placed{std::move(*existing)} : place_by_search(run, data, models);
  run.output.write_text("placed.cif", mmcif_text(placed.model));
  return placed;
}

}  // namespace

void place_only(Run& run, Dataset& data, const std::vector<gemmi::Structure>& models) {
  place_and_write(run, data, models);
}

void place_and_refine(Run& run, Dataset& data, const std::vector<gemmi::Structure>& models) {
  Placed placed = place_and_write(run, data, models);
  if (!placed.refinement) placed.refinement = refine_placed(run, data.merged, placed.model);
  publish_refinement(run, *placed.refinement);
}

}  // namespace harker
