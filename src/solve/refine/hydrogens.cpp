#include "solve/refine/hydrogens.hpp"

#include "base/units.hpp"

namespace harker {
namespace {

using gemmi::Vec3;

/// Unit vectors to the bonded atoms of one conformer, leaving out `except`.
std::vector<Vec3> bond_directions(int atom, int except, const Topology& topology,
                                  std::span<const Scatterer> atoms) {
  std::vector<Vec3> directions;
  char conformer = topology.atoms[atom].altloc;
  for (const int other : topology.atoms[atom].bonded) {
    const char altloc = topology.atoms[other].altloc;
    if (conformer == '\0') conformer = altloc;
    if (other != except && (altloc == '\0' || altloc == conformer))
      directions.push_back(Vec3(atoms[other].position - atoms[atom].position).normalized());
  }
  return directions;
}

/// Hydrogens spaced evenly around the one bond of their atom, the first opposite to a further neighbour.
std::vector<Vec3> around_bond(const Vec3& bond, const Vec3& further, int count, double angle) {
  const Vec3 across = (bond * bond.dot(further) - further).normalized();
  std::vector<Vec3> directions;
  for (int i = 0; i < count; ++i) {
    const double turn = 2 * pi * i / count;
    directions.push_back(std::cos(angle) * bond +
                         std::sin(angle) * (std::cos(turn) * across + std::sin(turn) * bond.cross(across)));
  }
  return directions;
}

}  // namespace

std::vector<Vec3> hydrogen_offsets(int atom, const Topology& topology, std::span<const Scatterer> atoms) {
  constexpr double tetrahedral = radians(109.5);
  const bool nitrogen = atoms[atom].element == gemmi::El::N;
  const int count = topology.atoms[atom].hydrogens;
  if (count <= 0 || (!nitrogen && atoms[atom].element != gemmi::El::C)) return {};
  const std::vector<Vec3> bonds = bond_directions(atom, -1, topology, atoms);
  Vec3 away;
  for (const Vec3& bond : bonds) away -= bond;
  away = away.normalized();

  std::vector<Vec3> offsets;
  if (count == 1 && (bonds.size() == 2 || bonds.size() == 3)) {
    offsets = {away};
  } else if (count == 2 && bonds.size() == 2) {
    const Vec3 side = std::sin(tetrahedral / 2) * bonds[0].cross(bonds[1]).normalized();
    offsets = {std::cos(tetrahedral / 2) * away + side, std::cos(tetrahedral / 2) * away - side};
  } else if (bonds.size() == 1 && (count == 3 || (count == 2 && nitrogen))) {
    const std::vector<Vec3> further =
        bond_directions(topology.atoms[atom].bonded.front(), atom, topology, atoms);
    if (!further.empty())
      offsets = around_bond(bonds[0], further[0], count, count == 3 ? tetrahedral : radians(120));
  }
  // The electron sits nearer than the proton does; these are the lengths of SHELXL's riding model.
  for (Vec3& offset : offsets) offset *= nitrogen ? 0.88 : 0.98;
  std::erase_if(offsets, [](const Vec3& offset) { return offset.has_nan(); });
  return offsets;
}

}  // namespace harker
