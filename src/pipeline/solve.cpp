#include "pipeline/solve.hpp"

#include <fmt/ranges.h>

#include "base/errors.hpp"
#include "formats/models/model_file.hpp"
#include "pipeline/refinement.hpp"
#include "pipeline/solve_record.hpp"
#include "solve/place/existing.hpp"
#include "solve/place/placement.hpp"

namespace harker {
namespace {

std::optional<gemmi::Structure> already_placed(Run& run, Dataset& data,
                                               const std::vector<gemmi::Structure>& models) {
  if (models.size() != 1 || run.options.models.front().copies.value_or(1) != 1) return std::nullopt;
  std::optional<ExistingFit> fit =
      find_existing_fit(data.merged, data.candidates,
                        run.options.space_group ? OwnGroup::Refused : OwnGroup::Allowed, models.front());
  if (!fit) return std::nullopt;
  record_existing_fit(run.record, *fit);
  adopt_setting(run, data, fit->setting);
  return std::move(fit->model);
}

Placement search_for(Run& run, const Dataset& data, const std::vector<gemmi::Structure>& models,
                     const Progress& progress) {
  std::vector<ModelToPlace> requests;
  for (std::size_t i = 0; i < models.size(); ++i) {
    const ModelOption& option = run.options.models[i];
    if (!can_be_placed(models[i]))
      throw InputError(option.path,
                       "it holds no protein or nucleic acid chain to search with; give a model that does");
    requests.push_back({&models[i], option.copies});
  }
  return place_models(data.merged, data.candidates, requests, progress);
}

gemmi::Structure place(Run& run, Dataset& data, const std::vector<gemmi::Structure>& models) {
  const Record::Stage stage(run.record, "place");
  if (std::optional<gemmi::Structure> model = already_placed(run, data, models)) {
    run.output.write_text("placed.cif", mmcif_text(*model));
    return *model;
  }
  Placement placement = search_for(run, data, models, stage.progress());
  record_search(run, placement, data.candidates);
  record_verdict(run, placement);
  if (placement.verdict == Verdict::Failed) throw ScienceFailure("No placement: " + placement.doubt);
  adopt_setting(run, data, {placement.group});
  set_crystal(placement.model, data.merged.cell, *placement.group);
  run.output.write_text(placement.verdict == Verdict::Solved ? "placed.cif" : "candidate.cif",
                        mmcif_text(placement.model));
  if (placement.verdict != Verdict::Solved) throw ScienceFailure("No certain placement: " + placement.doubt);
  return placement.model;
}

}  // namespace

void place_only(Run& run, Dataset& data, const std::vector<gemmi::Structure>& models) {
  place(run, data, models);
}

void place_and_refine(Run& run, Dataset& data, const std::vector<gemmi::Structure>& models) {
  refine_in_place(run, data, place(run, data, models));
}

}  // namespace harker
