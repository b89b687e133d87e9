#include "pipeline/solve.hpp"

#include "base/errors.hpp"
#include "formats/models/model_file.hpp"
#include "pipeline/refinement.hpp"
#include "pipeline/solve_record.hpp"
#include "solve/place/chance.hpp"

namespace harker {
namespace {

struct Placed {
  gemmi::Structure model;
  std::optional<Refinement> refinement;  ///< if one was needed to judge the placement
};

std::optional<gemmi::Structure> already_placed(Run& run, Dataset& data,
                                               const std::vector<gemmi::Structure>& models) {
  if (models.size() != 1 || run.options.models.front().copies.value_or(1) != 1) return std::nullopt;
  const Record::Stage stage(run.record, "place");
  std::optional<ExistingFit> fit =
      find_existing_fit(data.merged, data.candidates,
                        run.options.space_group ? OwnGroup::Refused : OwnGroup::Allowed, models.front());
  if (!fit) return std::nullopt;
  record_existing_fit(run.record, *fit);
  adopt_setting(run, data, fit->setting);
  return std::move(fit->model);
}

Placement search_for(Run& run, const Dataset& data, const std::vector<gemmi::Structure>& models) {
  const Record::Stage stage(run.record, "place");
  std::vector<ModelToPlace> requests;
  for (std::size_t i = 0; i < models.size(); ++i) {
    const ModelOption& option = run.options.models[i];
    if (!can_be_placed(models[i]))
      throw InputError(option.path,
                       "it holds no protein or nucleic acid chain to search with; give a model that does");
    requests.push_back({&models[i], option.copies});
  }
  Placement placement = place_models(data.merged, data.candidates, requests, stage.progress());
  record_search(run, placement, data.candidates);
  return placement;
}

/// Refines an uncertain placement, which is solved if its R-free is then beyond chance.
Refinement judge_by_refinement(Run& run, const MergedData& data, Placement& placement) {
  Refinement refinement = refine_placed(run, data, placement.model);
  const double limit = convincing_r_free(data);
  record_trial(run.record, placement, refinement.r.free, limit);
  if (refinement.r.free < limit && !placement.has_rival_group) placement.verdict = Verdict::Solved;
  return refinement;
}

Placed place_by_search(Run& run, Dataset& data, const std::vector<gemmi::Structure>& models) {
  Placement placement = search_for(run, data, models);
  Placed placed;
  if (placement.verdict != Verdict::Failed) {
    const MergedData in_group = in_setting(data.merged, {placement.group});
    set_crystal(placement.model, in_group.cell, *placement.group);
    if (placement.verdict == Verdict::Uncertain)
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
