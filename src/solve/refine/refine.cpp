#include "solve/refine/refine.hpp"

#include <fmt/format.h>

#include <gemmi/atox.hpp>
#include <gemmi/polyheur.hpp>

#include "base/errors.hpp"
#include "base/units.hpp"
#include "formats/models/model_file.hpp"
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

/// Swapped Friedel mates, or a mirrored detector, leave every other statistic as it was.
void check_anomalous_sign(Refinement& result) {
  constexpr int lightest = 15;
  constexpr double map_d_min = 2.5;
  constexpr double clearly_negative = -4;
  std::vector<Scatterer> atoms = scatterers_of(result.model.first_model());
  std::erase_if(atoms, [](const Scatterer& atom) {
    return gemmi::Element(atom.element).atomic_number() < lightest || atom.occupancy <= 0;
  });
  if (result.anomalous.empty() || atoms.empty()) return;
  const DensityMap map =
      synthesise(result.data.cell, *result.data.group, result.maps.indices, result.anomalous, map_d_min);
  double sum = 0;
  double variance = 0;
  for (const Scatterer& atom : atoms) {
    const double weight = atom.occupancy * square(gemmi::Element(atom.element).atomic_number());
    sum += weight * map.at(atom.position);
    variance += square(weight * map.rms);
  }
  result.anomalous_z = sum / std::sqrt(variance);
  if (result.anomalous_z < clearly_negative)
    result.findings.push_back(
        {"anomalous_sign",
         fmt::format("The anomalous map is negative at the model's heavier atoms (Z = {:.1f}), so I(+) and "
                     "I(-) are swapped. Check the columns, or the detector geometry.",
                     result.anomalous_z)});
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

gemmi::RefinementInfo statistics_of(const Refinement& result) {
  gemmi::RefinementInfo info;
  info.id = "X-RAY DIFFRACTION";
  info.cross_validation_method = "THROUGHOUT";
  info.resolution_low = std::round(result.shells.front().d_max * 100) / 100;
  info.resolution_high = std::round(result.shells.back().d_min * 100) / 100;
  info.work_set_count = info.rfree_set_count = 0;
  for (const ShellFit& shell : result.shells) {
    info.work_set_count += shell.working;
    info.rfree_set_count += shell.free;
  }
  info.reflection_count = info.work_set_count + info.rfree_set_count;
  info.r_work = std::round(result.r.work * 1e4) / 1e4;
  info.r_free = std::round(result.r.free * 1e4) / 1e4;
  info.mean_b = std::round(result.mean_b * 100) / 100;
  return info;
}

/// The statistics of an earlier refinement would now describe other coordinates.
void rewrite_header(Refinement& result) {
  gemmi::Structure& model = result.model;
  const gemmi::RefinementInfo info = statistics_of(result);
  model.resolution = info.resolution_high;
  model.meta.refinement = {info};
  std::erase_if(model.meta.software, [](const gemmi::SoftwareItem& item) {
    return item.classification == gemmi::SoftwareItem::Refinement;
  });
  model.meta.software.push_back(
      {.name = "Harker", .version = HARKER_VERSION, .classification = gemmi::SoftwareItem::Refinement});
  for (const gemmi::CRA site : model.first_model().all()) site.atom->tls_group_id = -1;

  const auto number = [](const std::string& remark) {
    return remark.size() < 10 ? 0 : gemmi::string_to_int(remark.substr(7, 3), false);
  };
  std::erase_if(model.raw_remarks, [&](const std::string& remark) {
    return gemmi::in_vector(number(remark), {2, 3, 290, 375, 500, 525});
  });
  std::vector<std::string> remarks{
      fmt::format("REMARK   2 RESOLUTION. {:7.2f} ANGSTROMS.", info.resolution_high),
      "REMARK   3 REFINEMENT.",
      fmt::format("REMARK   3   PROGRAM     : HARKER {}", HARKER_VERSION),
      fmt::format("REMARK   3   RESOLUTION RANGE HIGH (ANGSTROMS) : {:.2f}", info.resolution_high),
      fmt::format("REMARK   3   RESOLUTION RANGE LOW  (ANGSTROMS) : {:.2f}", info.resolution_low),
      fmt::format("REMARK   3   R VALUE            (WORKING SET) : {:.4f}", info.r_work)};
  if (info.rfree_set_count > 0)
    remarks.push_back(fmt::format("REMARK   3   FREE R VALUE                     : {:.4f}", info.r_free));
  if (result.riding_hydrogens)
    remarks.emplace_back("REMARK   3   RIDING HYDROGENS WERE COUNTED BUT ARE NOT LISTED.");
  if (result.twin_law)
    remarks.push_back(fmt::format("REMARK   3   TWIN LAW {}, FRACTION {:.3f}",
                                  result.twin_law->as_hkl().triplet(), result.scale.twin_fraction));
  model.raw_remarks.insert(
      std::ranges::find_if(model.raw_remarks, [&](const std::string& remark) { return number(remark) > 3; }),
      remarks.begin(), remarks.end());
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
  result.anomalous = anomalous_coefficients(result.maps, result.data);
  check_anomalous_sign(result);
  check_r_factors(result);
  rewrite_header(result);
  return result;
}

}  // namespace harker
