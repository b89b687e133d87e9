#include "solve/refine/conformers.hpp"

#include <gemmi/model.hpp>
#include <map>

namespace harker {
namespace {

/// What rounding to two decimals may leave.
constexpr float occupancy_tolerance = 0.015F;

std::vector<int> connected_set(int seed, std::span<const gemmi::const_CRA> sites, const Topology& topology,
                               std::vector<bool>& taken) {
  std::vector<int> set;
  const auto take = [&](int atom) {
    if (taken[atom] || !sites[atom].atom->has_altloc()) return;
    taken[atom] = true;
    set.push_back(atom);
  };
  take(seed);
  // Alternative residues of different names share a number.
  const auto shares_place = [&](int a, int b) {
    return b >= 0 && b < std::ssize(sites) && sites[a].chain == sites[b].chain &&
           sites[a].residue->seqid == sites[b].residue->seqid;
  };
  for (std::size_t next = 0; next < set.size();) {
    const int atom = set[next++];
    for (const int step : {-1, 1})
      for (int other = atom + step; shares_place(atom, other); other += step) take(other);
    if (atom < std::ssize(topology.atoms)) std::ranges::for_each(topology.atoms[atom].bonded, take);
  }
  return set;
}

}  // namespace

std::vector<AtomGroup> conformer_groups(std::span<const gemmi::const_CRA> sites, const Topology& topology,
                                        std::span<const Scatterer> atoms) {
  std::vector<AtomGroup> groups;
  std::vector<bool> taken(sites.size());
  for (int seed = 0; seed < std::ssize(sites); ++seed) {
    const std::vector<int> set = connected_set(seed, sites, topology, taken);
    std::string letters;
    std::vector<float> occupancies;
    float sum = 0;
    bool uniform = true;
    for (const int atom : set) {
      if (letters.find(sites[atom].atom->altloc) == std::string::npos) {
        letters += sites[atom].atom->altloc;
        sum += occupancies.emplace_back(atoms[atom].occupancy);
      }
      const float first = occupancies[letters.find(sites[atom].atom->altloc)];
      uniform = uniform && first > 0 && std::abs(atoms[atom].occupancy - first) < occupancy_tolerance / 4;
    }
    if (letters.size() < 2 || !uniform || sum > 1 + occupancy_tolerance) continue;
    // Helmert's contrasts: mode k gives to the conformers before k what it takes from conformer k.
    Eigen::MatrixXf modes(set.size(), letters.size() - 1);
    for (int row = 0; row < modes.rows(); ++row) {
      const auto conformer = static_cast<int>(letters.find(sites[set[row]].atom->altloc));
      for (int k = 1; k <= modes.cols(); ++k)
        modes(row, k - 1) = conformer < k ? 1.0F / static_cast<float>(k) : conformer == k ? -1.0F : 0.0F;
    }
    groups.push_back({AtomGroup::Kind::Conformers, set, std::move(modes)});
  }
  return groups;
}

void round_occupancies(std::span<const AtomGroup> groups, std::string_view altlocs,
                       std::span<Scatterer> atoms) {
  for (const AtomGroup& group : groups) {
    std::map<char, float> rounded;
    float sum = 0;
    for (const int atom : group.atoms) {
      const auto [known, is_new] = rounded.try_emplace(altlocs[atom]);
      if (is_new) {
        const float before = std::exchange(sum, sum + 100 * atoms[atom].occupancy);
        known->second = (std::round(sum) - std::round(before)) / 100;
      }
      atoms[atom].occupancy = known->second;
    }
  }
}

}  // namespace harker
