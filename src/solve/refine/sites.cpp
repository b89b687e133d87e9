#include "solve/refine/sites.hpp"

#include "solve/restraints/topology.hpp"

namespace harker {

std::vector<gemmi::const_CRA> free_sites(const gemmi::Structure& model) {
  std::vector<gemmi::const_CRA> sites = covalent_sites(model);
  for (const gemmi::const_CRA site : model.first_model().all())
    if (!site.atom->is_hydrogen() && site.residue->is_water()) sites.push_back(site);
  return sites;
}

std::string residue_name(const gemmi::const_CRA& site) {
  return site.residue->name + ' ' + site.chain->name + '/' + site.residue->seqid.str();
}

std::string atom_name(const gemmi::const_CRA& site) {
  const std::string conformer = site.atom->has_altloc() ? std::string{'.', site.atom->altloc} : "";
  return site.atom->name + conformer + " of " + residue_name(site);
}

std::vector<std::string> residues_of(std::span<const int> atoms, std::span<const gemmi::const_CRA> sites) {
  constexpr std::size_t most = 5;
  std::vector<std::string> names;
  for (const int atom : atoms)
    if (std::string name = residue_name(sites[atom]); names.size() < most && !gemmi::in_vector(name, names))
      names.push_back(std::move(name));
  return names;
}

std::vector<int> residue_starts(std::span<const gemmi::const_CRA> sites) {
  std::vector<int> starts;
  for (int i = 0; i < std::ssize(sites); ++i)
    if (i == 0 || sites[i].residue != sites[i - 1].residue) starts.push_back(i);
  starts.push_back(static_cast<int>(sites.size()));
  return starts;
}

}  // namespace harker
