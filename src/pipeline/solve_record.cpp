#include "pipeline/solve_record.hpp"
#include "report/rounding.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace harker {
namespace {

std::string model_name(const Run& run, std::size_t model) {
  return run.options.models[model].path.filename().string();
}

std::string source_of(const Run& run, const PlacedPiece& piece) {
  return model_name(run, piece.model) + " " + piece.source;
}

std::string one_decimal(double value) {
  return value == 0 || std::isnan(value) ? "-" : fmt::format("{:.1f}", value);
}

std::string_view name_of(Verdict verdict) {
  if (verdict == Verdict::Solved) return "solved";
  return verdict == Verdict::Uncertain ? "uncertain" : "failed";
}

void record_pieces(Run& run, const Placement& placement) {
  Record& record = run.record;
  record.detail("  {:<8}{:>7}{:>7}{:>9}{:>8}{:>8}  from", "chain", "RF Z", "TF Z", "LLG", "rmsd", "clash");
  for (const PlacedPiece& piece : placement.pieces) {
    record.detail("  {:<8}{:>7}{:>7.1f}{:>9.0f}{:>8.2f}{:>7.0f}%  {}", piece.chains,
                  one_decimal(piece.rotation_z), piece.z, piece.gain, piece.rmsd, 100 * piece.clash,
                  source_of(run, piece));
    Json entry{{"model", model_name(run, piece.model)},
               {"source", piece.source},
               {"chains", piece.chains},
               {"tfz", rounded(piece.z, 1)},
               {"llg", rounded(piece.gain, 1)},
               {"fraction", rounded(piece.fraction, 3)},
               {"rmsd", rounded(piece.rmsd, 2)},
               {"clash", rounded(piece.clash, 2)}};
    if (!std::isnan(piece.rotation_z)) entry["rfz"] = rounded(piece.rotation_z, 1);
    record["placement"]["pieces"].push_back(entry);
  }
}

}  // namespace

void record_existing_fit(Record& record, const ExistingFit& fit) {
  const auto& chains = fit.model.first_model().chains;
  const auto copies =
      std::ranges::count_if(chains, [](const gemmi::Chain& chain) { return !chain.get_polymer().empty(); });
  record["placement"] = {{"verdict", "already placed"},
                         {"llg", rounded(fit.llg, 1)},
                         {"tfz", rounded(fit.z, 1)},
                         {"copies", copies}};
  record.say("The model is already placed in {}: LLG {:.0f}, TF Z {:.1f}", fit.setting.group->xhm(), fit.llg,
             fit.z);
  if (fit.shift > 0) record.detail("It was moved by {:.2f} A as a rigid body.", fit.shift);
}

void record_search(Run& run, const Placement& placement,
                   const std::vector<const gemmi::SpaceGroup*>& candidates) {
  Record& record = run.record;
  record["placement"]["verdict"] = name_of(placement.verdict);
  record.detail("\nMolecular replacement");
  for (std::size_t i = 0; i < placement.notes.size(); ++i)
    if (!placement.notes[i].empty())
      record.detail("  {}: {}", model_name(run, i), fmt::join(placement.notes[i], "; "));
  if (placement.steps.empty()) return;
  record.detail("  {:>6}{:>7}{:>14}{:>7}{:>7}{:>9}  {:<12}{:<6}search for", "placed", "d_min", "orientations",
                "RF Z", "TF Z", "LLG", "group", "sure");
  for (const SearchStep& step : placement.steps)
    record.detail("  {:>6}{:>7.2f}{:>14}{:>7}{:>7}{:>9}  {:<12}{:<6}{}", step.known, step.d_min,
                  step.orientations, one_decimal(step.piece.rotation_z), one_decimal(step.piece.z),
                  one_decimal(step.llg), step.group ? step.group->xhm() : "-", step.accepted ? "yes" : "no",
                  source_of(run, step.piece));
  std::vector<std::string> gains;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    Json entry{{"space_group", candidates[i]->xhm()}};
    if (!std::isnan(placement.group_llg[i])) entry["llg"] = rounded(placement.group_llg[i], 1);
    record["placement"]["space_groups"].push_back(entry);
    gains.push_back(fmt::format("{}: {}", candidates[i]->xhm(), one_decimal(placement.group_llg[i])));
  }
  record.detail("  Highest LLG to {:.2f} A in {}", placement.d_min, fmt::join(gains, ", "));
}

void record_trial(Record& record, const Placement& placement, double r_free, double limit) {
  if (!std::isnan(r_free)) record["placement"]["trial_r_free"] = rounded(r_free);
  record.say("In doubt, as {}. Refinement gives R-free {:.3f}; under {:.3f} is beyond chance.",
             placement.doubt, r_free, limit);
}

void record_verdict(Run& run, const Placement& placement) {
  Record& record = run.record;
  Json& keys = record["placement"];
  keys["verdict"] = name_of(placement.verdict);
  if (placement.pieces.empty()) return;

  keys["llg"] = rounded(placement.llg, 1);
  keys["tfz"] = rounded(placement.z, 1);
  keys["copies"] = placement.copies;
  keys["d_min"] = rounded(placement.d_min, 2);
  keys["solvent_fraction"] = rounded(placement.solvent_fraction, 2);
  record_pieces(run, placement);
  if (placement.trimmed > 0)
    record.detail("  Left out {} residues that lie inside a neighbour", placement.trimmed);
  record.say("Placement {}: {} {} in {}, LLG {:.0f}, TF Z {:.1f}, {:.0f}% solvent",
             name_of(placement.verdict), placement.copies, placement.copies == 1 ? "copy" : "copies",
             placement.group->xhm(), placement.llg, placement.z, 100 * placement.solvent_fraction);
  if (placement.verdict != Verdict::Solved) return;
  for (const std::size_t model : placement.absent_models)
    record.add(
        {"model_not_placed", fmt::format("{} was not found in the crystal; look for it in the difference map",
                                         model_name(run, model))});
  if (placement.lacks_copies && placement.absent_models.empty())
    record.add(Finding{"model_not_placed",
                       "fewer copies were found than expected; look for the rest in the difference map"});
}

}  // namespace harker
