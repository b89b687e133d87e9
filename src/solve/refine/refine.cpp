#include "solve/refine/refine.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <gemmi/polyheur.hpp>

#include "base/errors.hpp"

#include "formats/models/model_file.hpp"
#include "solve/refine/anomalous.hpp"
#include "solve/refine/header.hpp"
#include "solve/refine/protocol.hpp"
#include "solve/restraints/topology.hpp"

namespace harker {
namespace {

void check_enough(const Refinement& result) {
  constexpr std::ptrdiff_t least_reflections = 100;
  const std::ptrdiff_t working = std::ranges::count_if(
      result.data.reflections,
      [](const MergedReflection& r) { return r.amplitude.mean.value > 0 && !r.is_free(); });
  if (working < least_reflections)
    throw ScienceFailure(
        fmt::format("Only {} reflections are outside the free set, too few to refine against", working));
  const std::vector<gemmi::const_CRA> sites = covalent_sites(result.model);
  if (std::ranges::none_of(sites, [](const gemmi::const_CRA& site) { return site.atom->occ > 0; }))
    throw ScienceFailure(
        "The model has nothing to refine: it holds only waters, hydrogens or atoms of zero occupancy");
}

void check_hands(Refinement& result) {
  std::vector<std::string> inverted;
  for (const Validation::Centre& centre : result.validation.centres)
    if (centre.inverted) inverted.push_back(centre.atom);
  if (!inverted.empty())
    result.findings.push_back({"inverted_centres", fmt::format("The hand is wrong at {}; rebuild there.",
                                                               fmt::join(inverted, ", "))});
}

void check_ligands(Refinement& result, std::span<const gemmi::ChemComp> ligands) {
  for (const gemmi::ChemComp& ligand : ligands) {
    const auto best =
        std::ranges::find(result.ligands, ligand.name, [](const LigandFit& fit) { return fit.residue.name; });
    if (best != result.ligands.end() && best->convincing()) continue;
    result.findings.push_back(
        {"ligand_not_in_model",
         fmt::format("The model has no {}, and {}. The maps do not show that it is bound.", ligand.name,
                     best == result.ligands.end()
                         ? "there is no blob to fit it into"
                         : fmt::format("its best fit into a blob has a correlation of only {:.2f}",
                                       best->correlation))});
  }
}

void check_r_factors(Refinement& result) {
  constexpr double poor_r_free = 0.45;
  constexpr double wide_gap = 0.12;
  const auto [work, free] = result.r;
  if (free > poor_r_free || free - work > wide_gap)
    result.findings.push_back(
        {"poor_fit",
         fmt::format(
             "R-free is {:.3f} beside an R-work of {:.3f}: the model is far from complete and right, or the "
             "data are too few for it. Its maps are biased; rebuild before drawing conclusions.",
             free, work)});
}

}  // namespace

Refinement refine(gemmi::Structure model, const MergedData& data, RefineOptions options,
                  const Progress& progress) {
  Refinement result{std::move(model), with_every_low_resolution_index(data)};
  std::vector<gemmi::Model>& members = result.model.models;
  if (members.size() > 1)
    result.findings.push_back(
        {"several_models",
         fmt::format("The file holds {} models; only the first was refined and written.", members.size())});
  members.erase(members.begin() + 1, members.end());
  set_crystal(result.model, data.cell, *data.group);
  gemmi::setup_entities(result.model);
  check_enough(result);

  run_protocol(result, options, progress);
  for (const gemmi::Chain& chain : result.model.first_model().chains)
    result.waters += static_cast<int>(std::ranges::count_if(chain.residues, &gemmi::Residue::is_water));
  add_anomalous_map(result);
  check_hands(result);
  check_ligands(result, options.ligands);
  check_r_factors(result);
  rewrite_header(result);
  return result;
}

}  // namespace harker
