#include "solve/refine/validation.hpp"

#include <gemmi/calculate.hpp>

#include "base/units.hpp"
#include "compute/parallel.hpp"
#include "solve/maps/correlation.hpp"
#include "solve/refine/free_atoms.hpp"
#include "solve/refine/refine.hpp"
#include "solve/refine/sites.hpp"
#include "solve/restraints/pairs.hpp"

namespace harker {
namespace {

using Sites = std::span<const gemmi::const_CRA>;

/// Two and a half standard deviations of a contact.
constexpr double clash_overlap = 0.5;
/// From the plane; MolProbity's limit (Williams et al. 2018, Protein Sci. 27, 293).
constexpr double twisted_deg = 30;

std::vector<Validation::Clash> clashes_of(const NearbyPairs& pairs, std::span<const Scatterer> atoms,
                                          Sites sites) {
  std::vector<Validation::Clash> clashes;
  for (const PairRestraint& contact : pairs.contacts) {
    const double distance = separation(contact, pairs.rotations, atoms).length();
    if (contact.distance - distance > clash_overlap)
      clashes.push_back({atom_name(sites[contact.a]), atom_name(sites[contact.b]), distance,
                         contact.distance - distance, !contact.image.is_identity()});
  }
  std::ranges::stable_sort(clashes, std::greater{}, &Validation::Clash::overlap);
  return clashes;
}

std::vector<Validation::Peptide> unusual_peptides(const Topology& topology, Sites sites) {
  std::vector<Validation::Peptide> peptides;
  for (const Restraint& torsion : topology.torsions) {
    const auto atom = [&](int i) -> const gemmi::Atom& { return *sites[torsion.atoms[i]].atom; };
    if (atom(0).name != "CA" || atom(1).name != "C" || atom(2).name != "N" || atom(3).name != "CA") continue;
    const double omega =
        degrees(gemmi::calculate_dihedral(atom(0).pos, atom(1).pos, atom(2).pos, atom(3).pos));
    const gemmi::const_CRA& after = sites[torsion.atoms[2]];
    const bool cis_proline = std::abs(omega) < twisted_deg && after.residue->name == "PRO";
    if (std::abs(omega) < 180 - twisted_deg && !cis_proline) peptides.push_back({residue_name(after), omega});
  }
  return peptides;
}

std::vector<Validation::Residue> residue_fits(const Refinement& result, std::span<const Scatterer> atoms,
                                              Sites sites) {
  const DensityMap model_map =
      synthesise(result.data.cell, *result.data.group, result.maps.indices, result.maps.model);
  const std::vector<int> starts = residue_starts(sites);
  std::vector<Validation::Residue> residues(starts.size() - 1);
  parallel_for(residues.size(), [&](std::size_t i) {
    const std::span own = atoms.subspan(starts[i], starts[i + 1] - starts[i]);
    residues[i] = {residue_name(sites[starts[i]]),
                   correlation_around(own, *result.density, model_map, result.shells.back().d_min)};
    for (const Scatterer& atom : own) residues[i].mean_b += atom.b / static_cast<double>(own.size());
  });
  return residues;
}

}  // namespace

Validation validate(const Refinement& result, const Topology& topology, const FreeAtoms& atoms) {
  const std::vector<gemmi::const_CRA> sites = free_sites(result.model);
  const NearbyPairs pairs =
      find_pairs(topology, atoms.atoms, atoms.altlocs, result.data.cell, *result.data.group);
  Validation validation{.clashes = clashes_of(pairs, atoms.atoms, sites),
                        .peptides = unusual_peptides(topology, sites),
                        .residues = residue_fits(result, atoms.atoms, sites)};
  for (const ChiralOutlier& centre : result.geometry.chiral_outliers)
    validation.centres.push_back({atom_name(sites[centre.atom]), centre.z, centre.inverted});
  return validation;
}

}  // namespace harker
