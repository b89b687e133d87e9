#include "solve/restraints/held_geometry.hpp"

#include <gemmi/calculate.hpp>
#include <gemmi/resinfo.hpp>
#include <set>

#include "base/units.hpp"

namespace harker {
namespace {

constexpr float bond_sigma = 0.02F;
constexpr float metal_bond_sigma = 0.1F;
constexpr auto angle_sigma = static_cast<float>(radians(3));
constexpr auto torsion_sigma = static_cast<float>(radians(5));
/// Two atoms are bonded if their distance exceeds the sum of their covalent radii by less than this: within a
/// residue, and between two.
constexpr double bond_tolerance = 0.4;
constexpr double link_tolerance = 0.2;

using Sites = std::span<const gemmi::const_CRA>;

bool is_ligand(const gemmi::const_CRA& site) {
  return !gemmi::find_tabulated_residue(site.residue->name).is_standard();
}

/// The pairs of atoms that the model lists as linked.
std::set<std::pair<int, int>> listed_links(const gemmi::Structure& model, Sites sites) {
  std::set<std::pair<int, int>> pairs;
  const auto matching = [&](const gemmi::AtomAddress& address) {
    std::vector<int> found;
    for (int i = 0; i < std::ssize(sites); ++i)
      if (sites[i].residue->seqid == address.res_id.seqid && sites[i].atom->name == address.atom_name &&
          sites[i].chain->name == address.chain_name &&
          gemmi::is_same_conformer(sites[i].atom->altloc, address.altloc))
        found.push_back(i);
    return found;
  };
  for (const gemmi::Connection& link : model.connections) {
    if (link.type != gemmi::Connection::Covale && link.type != gemmi::Connection::MetalC) continue;
    for (const int a : matching(link.partner1))
      for (const int b : matching(link.partner2)) pairs.insert(std::minmax(a, b));
  }
  return pairs;
}

bool looks_bonded(const Topology& topology, Sites sites, int a, const Neighbour& other) {
  const gemmi::Element first = sites[a].atom->element;
  const gemmi::Element second = sites[other.atom].atom->element;
  const double excess = other.distance - first.covalent_r() - second.covalent_r();
  if (sites[a].residue == sites[other.atom].residue && other.image.is_identity())
    return std::min(topology.atoms[a].hydrogens, topology.atoms[other.atom].hydrogens) < 0 &&
           excess < bond_tolerance && !(first.is_metal() && second.is_metal());
  return other.image.is_identity() && !first.is_metal() && !second.is_metal() &&
         std::abs(excess) < link_tolerance && (is_ligand(sites[a]) || is_ligand(sites[other.atom])) &&
         sites[a].atom->occ + sites[other.atom].atom->occ > 1;
}

void hold_bonds(Topology& topology, const gemmi::Structure& model, Sites sites, const NeighbourGrid& grid) {
  const std::set<std::pair<int, int>> listed = listed_links(model, sites);
  std::vector<bool> in_question(sites.size());
  for (const auto& [a, b] : listed) in_question[a] = in_question[b] = true;
  for (int i = 0; i < std::ssize(sites); ++i)
    if (topology.atoms[i].hydrogens < 0 || is_ligand(sites[i])) in_question[i] = true;

  for (int a = 0; a < std::ssize(sites); ++a) {
    if (!in_question[a]) continue;
    for (const Neighbour& other : grid.near(sites[a].atom->pos)) {
      const int b = other.atom;
      if (b == a || (b < a && in_question[b]) || !sites[a].atom->same_conformer(*sites[b].atom)) continue;
      if (gemmi::in_vector(b, topology.atoms[a].bonded)) continue;
      if (!listed.contains(std::minmax(a, b)) && !looks_bonded(topology, sites, a, other)) continue;
      const bool to_metal = sites[a].residue != sites[b].residue &&
                            (sites[a].atom->element.is_metal() || sites[b].atom->element.is_metal());
      if (to_metal || !other.image.is_identity()) {
        topology.links.push_back(
            {a, b, other.image, other.distance, to_metal ? metal_bond_sigma : bond_sigma});
        continue;
      }
      topology.bonds.push_back({{a, b}, other.distance, bond_sigma, 1, true});
      topology.atoms[a].bonded.push_back(b);
      topology.atoms[b].bonded.push_back(a);
    }
  }
}

/// Adds what is missing around the atoms that are `loose`.
class Holder {
 public:
  Holder(Topology& topology, Sites sites, const std::vector<bool>& loose)
      : topology_(topology), sites_(sites) {
    for (const Restraint& angle : topology.angles)
      if (loose[angle.atoms[1]]) angles_.insert(angle.atoms);
    for (const Restraint& centre : topology.chiralities)
      if (loose[centre.atoms[0]]) centres_.insert(centre.atoms[0]);
  }

  void hold_angles_at(int centre) {
    const std::vector<int>& bonded = topology_.atoms[centre].bonded;
    for (const int a : bonded) {
      for (const int b : bonded) {
        if (a >= b || !coexist({a, b}) || angles_.contains({a, centre, b})) continue;
        const auto angle = static_cast<float>(gemmi::calculate_angle(at(a), at(centre), at(b)));
        topology_.angles.push_back({{a, centre, b}, angle, angle_sigma, 1, true});
      }
    }
    if (bonded.size() < 3 || centres_.contains(centre) || !coexist({bonded[0], bonded[1], bonded[2]})) return;
    const auto volume = static_cast<float>(
        gemmi::calculate_chiral_volume(at(centre), at(bonded[0]), at(bonded[1]), at(bonded[2])));
    topology_.chiralities.push_back(
        {{centre, bonded[0], bonded[1], bonded[2]}, volume, chirality_sigma, 1, true});
  }

  /// A torsion near 0 marks a ring, a double bond or an amide. All others may turn.
  void hold_flat_torsion(int b, int c) {
    constexpr double flat = radians(15);
    for (const int a : topology_.atoms[b].bonded) {
      for (const int d : topology_.atoms[c].bonded) {
        if (a == c || d == b || a == d || !coexist({a, d})) continue;
        const double torsion = gemmi::calculate_dihedral(at(a), at(b), at(c), at(d));
        if (std::abs(torsion) < flat)
          topology_.torsions.push_back({{a, b, c, d}, static_cast<float>(torsion), torsion_sigma, 1, true});
      }
    }
  }

 private:
  [[nodiscard]] const gemmi::Position& at(int atom) const { return sites_[atom].atom->pos; }
  [[nodiscard]] bool coexist(std::initializer_list<int> atoms) const {
    for (const int a : atoms)
      for (const int b : atoms)
        if (!sites_[a].atom->same_conformer(*sites_[b].atom)) return false;
    return true;
  }

  Topology& topology_;
  Sites sites_;
  std::set<std::array<int, 4>> angles_;
  std::set<int> centres_;
};

}  // namespace

void hold_unknown_geometry(Topology& topology, const gemmi::Structure& model, Sites sites,
                           const NeighbourGrid& grid) {
  const std::size_t known = topology.bonds.size();
  hold_bonds(topology, model, sites, grid);
  const std::span<const Restraint> held = std::span(topology.bonds).subspan(known);
  std::vector<bool> loose(sites.size());
  for (const Restraint& bond : held) loose[bond.atoms[0]] = loose[bond.atoms[1]] = true;
  for (std::size_t i = 0; i < loose.size(); ++i) loose[i] = loose[i] || topology.atoms[i].hydrogens < 0;
  Holder holder(topology, sites, loose);
  for (int atom = 0; atom < std::ssize(sites); ++atom)
    if (loose[atom]) holder.hold_angles_at(atom);
  for (const Restraint& bond : held) holder.hold_flat_torsion(bond.atoms[0], bond.atoms[1]);
}

}  // namespace harker
