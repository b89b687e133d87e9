#include "solve/ligand/molecule.hpp"

#include <gemmi/calculate.hpp>
#include <gemmi/chemcomp.hpp>

#include "base/units.hpp"
#include "formats/models/model_file.hpp"

namespace harker {
namespace {

constexpr auto double_bond_sigma = static_cast<float>(radians(5));
/// Crowding twists a conjugated single bond far out of the plane that a dictionary asks for.
constexpr auto single_bond_sigma = static_cast<float>(radians(20));
/// A heavier atom would drag the rest after it to any high peak.
constexpr float most_weight = 2;

/// The number of bonds from `start` to each atom without taking its bond to `avoided`; -1 if there is no way.
Eigen::VectorXi bonds_from(int start, const Topology& topology, int avoided = -1) {
  Eigen::VectorXi steps = Eigen::VectorXi::Constant(std::ssize(topology.atoms), -1);
  steps[start] = 0;
  std::vector<int> reached{start};
  for (std::size_t next = 0; next < reached.size();) {
    const int atom = reached[next++];
    for (const int other : topology.atoms[atom].bonded) {
      if (steps[other] >= 0 || (atom == start && other == avoided)) continue;
      steps[other] = steps[atom] + 1;
      reached.push_back(other);
    }
  }
  return steps;
}

Topology topology_of(const gemmi::Residue& residue, const gemmi::ChemComp& monomer) {
  gemmi::Structure alone;
  alone.models.emplace_back(1).chains.emplace_back("L").residues.push_back(residue);
  set_crystal(alone, {50, 50, 50, 90, 90, 90}, gemmi::get_spacegroup_p1());
  Dictionary dictionary;
  dictionary.add(monomer);
  return build_topology(alone, dictionary);
}

/// Makes a joint of a bond, or holds it if it is double and the dictionary shows which way round.
void add_joint(Molecule& molecule, int a, int b, const gemmi::ChemComp& monomer) {
  Topology& topology = molecule.topology;
  const auto beyond = [&](int atom, int other) {
    const std::vector<int>& bonded = topology.atoms[atom].bonded;
    return bonded.size() < 2 ? -1 : bonded[bonded[0] == other ? 1 : 0];
  };
  const std::array four{beyond(a, b), a, b, beyond(b, a)};
  if (four[0] < 0 || four[3] < 0 || bonds_from(a, topology, b)[b] >= 0) return;
  const auto is_own = [&](const Restraint& torsion) {
    return std::minmax(torsion.atoms[1], torsion.atoms[2]) == std::minmax(a, b);
  };
  const std::vector<gemmi::Atom>& atoms = molecule.residue.atoms;
  const auto bond = monomer.rt.find_bond(atoms[a].name, atoms[b].name);
  const bool is_double = bond != monomer.rt.bonds.end() && bond->type == gemmi::BondType::Double &&
                         std::max(atoms[a].element.atomic_number(), atoms[b].element.atomic_number()) <= 8;
  if (is_double) {
    const bool known = molecule.given.size() > 0;
    const auto at = [&](int i) {
      const Eigen::Vector3f x = molecule.given.col(four[i]);
      return gemmi::Position(x[0], x[1], x[2]);
    };
    if (known || std::ranges::none_of(topology.torsions, is_own)) {
      const bool trans = known && std::abs(gemmi::calculate_dihedral(at(0), at(1), at(2), at(3))) > pi / 2;
      std::erase_if(topology.torsions, is_own);
      topology.torsions.push_back(
          {four, trans ? static_cast<float>(pi) : 0, double_bond_sigma, known ? 1 : 2});
    }
    if (std::ranges::find_if(topology.torsions, is_own)->period > 1) molecule.joints.push_back({a, b, true});
    return;
  }
  for (Restraint& torsion : topology.torsions)
    if (is_own(torsion)) torsion.sigma = std::max(torsion.sigma, single_bond_sigma);
  const bool flat = std::ranges::any_of(topology.planes, [&](const PlaneRestraint& plane) {
    return std::ranges::all_of(four, [&](int atom) { return gemmi::in_vector(atom, plane.atoms); });
  });
  molecule.joints.push_back({a, b, flat});
}

}  // namespace

Molecule molecule_of(const gemmi::ChemComp& monomer) {
  Molecule molecule;
  molecule.residue.name = monomer.name;
  molecule.residue.seqid = gemmi::SeqId(1, ' ');
  molecule.residue.entity_type = gemmi::EntityType::NonPolymer;
  molecule.residue.het_flag = 'H';
  std::vector<gemmi::ChemComp::Atom> atoms = monomer.atoms;
  std::erase_if(atoms, [](const gemmi::ChemComp::Atom& atom) { return atom.is_hydrogen(); });
  const auto count = static_cast<int>(atoms.size());
  molecule.weights.resize(count);
  molecule.given.resize(3, count);
  for (int i = 0; i < count; ++i) {
    molecule.residue.atoms.push_back({.name = atoms[i].id, .element = atoms[i].el});
    molecule.weights[i] = std::min(static_cast<float>(atoms[i].el.atomic_number()) / 6, most_weight);
    for (int k = 0; k < 3; ++k) molecule.given(k, i) = static_cast<float>(atoms[i].xyz.at(k));
  }
  if (!molecule.given.allFinite() || molecule.given.isZero()) molecule.given.resize(3, 0);
  molecule.topology = topology_of(molecule.residue, monomer);

  // Parts with no bond between them count as just far enough apart to repel each other.
  molecule.bonds_apart.resize(count, count);
  for (int i = 0; i < count; ++i)
    molecule.bonds_apart.col(i) =
        bonds_from(i, molecule.topology).unaryExpr([](int n) { return n < 0 ? 4 : n; });
  for (const Restraint& bond : molecule.topology.bonds)
    add_joint(molecule, bond.atoms[0], bond.atoms[1], monomer);
  return molecule;
}

}  // namespace harker
