#include "solve/refine/waters.hpp"

#include <algorithm>
#include <gemmi/model.hpp>

#include "solve/restraints/neighbours.hpp"

namespace harker {
namespace {

/// In sigma: of a new water in the difference map, and of any water in the 2mFo - DFc map.
constexpr double least_peak = 3.6;
constexpr double least_density = 1.0;
/// The range of a hydrogen bond, and the nearest that a new water comes to carbon and to a metal.
constexpr double shortest_bond = 2.3;
constexpr double longest_bond = 3.5;
constexpr double nearest_carbon = 2.9;
constexpr double nearest_metal = 1.9;
/// A water that has come this near to an atom is in that atom's density.
constexpr double collision = 1.8;
/// The B of a new water, over that of the atoms around it.
constexpr double b_ratio = 1.3;

std::vector<Scatterer> heavy_atoms(const gemmi::Structure& model) {
  std::vector<Scatterer> atoms = scatterers_of(model.first_model());
  std::erase_if(
      atoms, [](const Scatterer& atom) { return gemmi::is_hydrogen(atom.element) || atom.occupancy <= 0; });
  return atoms;
}

/// The B for a water among these neighbours, or nothing if none belongs there.
std::optional<float> water_b(std::span<const Neighbour> near, std::span<const Scatterer> atoms) {
  bool bonded = false;
  double b = 0;
  for (const Neighbour& other : near) {
    const gemmi::El element = atoms[other.atom].element;
    const bool carbon = element == gemmi::El::C;
    if (other.distance < (carbon ? nearest_carbon : gemmi::is_metal(element) ? nearest_metal : shortest_bond))
      return std::nullopt;
    bonded = bonded || !carbon;
    b += b_ratio * atoms[other.atom].b / near.size();
  }
  return bonded ? std::optional(static_cast<float>(b)) : std::nullopt;
}

void append_water(gemmi::Chain& chain, const gemmi::Position& position, float b) {
  const int number = chain.residues.empty() ? 1 : chain.residues.back().seqid.num.value + 1;
  gemmi::Residue& water = chain.residues.emplace_back(gemmi::ResidueId{gemmi::SeqId(number, ' '), "", "HOH"});
  water.entity_type = gemmi::EntityType::Water;
  water.het_flag = 'H';
  water.atoms.push_back({.name = "O", .element = gemmi::El::O, .pos = position, .b_iso = b});
}

}  // namespace

int add_waters(gemmi::Structure& model, const std::string& chain, std::span<const Peak> peaks) {
  const std::vector<Scatterer> atoms = heavy_atoms(model);
  const gemmi::SpaceGroup& group = *model.find_spacegroup();
  const NeighbourGrid grid(atoms, model.cell, group, longest_bond);
  std::vector<Scatterer> candidates;
  for (const Peak& peak : peaks)
    if (peak.height >= least_peak)
      if (const std::optional<float> b = water_b(grid.near(peak.position), atoms))
        candidates.push_back({.position = peak.position, .b = *b});

  // A peak yields to any higher one beside it, and is no water if it runs into its own image.
  const NeighbourGrid rivals(candidates, model.cell, group, shortest_bond);
  constexpr float same_site = 0.4F;
  std::vector<bool> taken(candidates.size());
  for (int i = 0; i < std::ssize(candidates); ++i) {
    taken[i] = std::ranges::none_of(rivals.near(candidates[i].position), [&](const Neighbour& other) {
      return other.atom == i ? other.distance > same_site : taken[other.atom];
    });
    if (!taken[i]) continue;
    gemmi::Model& first = model.first_model();
    gemmi::Chain* waters = first.find_chain(chain);
    append_water(waters != nullptr ? *waters : first.chains.emplace_back(chain), candidates[i].position,
                 candidates[i].b);
  }
  return static_cast<int>(std::ranges::count(taken, true));
}

int prune_waters(gemmi::Structure& model, const DensityMap& density) {
  const std::vector<Scatterer> atoms = heavy_atoms(model);
  const NeighbourGrid grid(atoms, model.cell, *model.find_spacegroup(), collision);
  const auto is_supported = [&](const gemmi::Atom& water) {
    if (water.is_hydrogen()) return false;
    if (density.at(water.pos) < least_density * water.occ * density.rms) return false;
    // Of two waters that collide, the one with the higher B goes.
    return std::ranges::none_of(grid.near(water.pos), [&](const Neighbour& other) {
      const Scatterer& atom = atoms[other.atom];
      return !gemmi::is_metal(atom.element) && atom.occupancy + water.occ > 1.5F &&
             (atom.element != gemmi::El::O || atom.b < scatterer_of(water).b);
    });
  };
  int removed = 0;
  for (gemmi::Chain& chain : model.first_model().chains) {
    removed += static_cast<int>(std::erase_if(chain.residues, [&](const gemmi::Residue& residue) {
      return residue.is_water() && std::ranges::none_of(residue.atoms, is_supported);
    }));
  }
  model.remove_empty_chains();
  std::erase_if(model.connections, [&](const gemmi::Connection& link) {
    return std::ranges::any_of(std::array{&link.partner1, &link.partner2},
                               [&](const gemmi::AtomAddress* partner) {
                                 return gemmi::Residue(partner->res_id).is_water() &&
                                        model.first_model().find_cra(*partner, true).residue == nullptr;
                               });
  });
  return removed;
}

}  // namespace harker
