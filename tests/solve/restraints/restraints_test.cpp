#include <gemmi/calculate.hpp>
#include <random>

#include "formats/models/model_file.hpp"
#include "formats/models/monomer_file.hpp"
#include "solve/refine/restraint_term.hpp"
#include "solve/restraints/geometry.hpp"
#include "solve/restraints/monomer_table.hpp"
#include "support/files.hpp"
#include "support/planted_crystal.hpp"

namespace harker {
namespace {

gemmi::Structure example() { return read_model(testing::source_path("examples/1hpv.pdb")); }

Topology topology_of(const gemmi::Structure& model) {
  Dictionary dictionary;
  return build_topology(model, dictionary);
}

std::vector<Scatterer> covalent_atoms(const gemmi::Structure& model) {
  std::vector<Scatterer> atoms;
  for (const gemmi::const_CRA& site : covalent_sites(model)) atoms.push_back(scatterer_of(*site.atom));
  return atoms;
}

TEST(Dictionary, TheBuiltInMonomersAreThoseOfTheLibrary) {
  SKIP_WITHOUT_MEASURED_DATA();
  int compared = 0;
  for (const std::string& line : gemmi::split_str(std::string(monomer_table), '\n')) {
    if (!line.starts_with('=') || std::islower(line[1]) != 0) continue;
    const std::string name = line.substr(1, line.find(' ') - 1);
    Dictionary built_in;
    Dictionary library;
    library.add(read_monomers(library_file(testing::measured_data("monomers"), name).value()).at(0));
    EXPECT_EQ(built_in.find(name)->hydrogens, library.find(name)->hydrogens) << name;
    const std::vector<Rule>& rules = library.find(name)->rules;
    for (const Rule& rule : built_in.find(name)->rules) {
      const auto source = std::ranges::find_if(
          rules, [&](const Rule& r) { return r.measure == rule.measure && r.atoms == rule.atoms; });
      ASSERT_NE(source, rules.end()) << name;
      EXPECT_NEAR(rule.value, source->value, rule.measure == Measure::Chirality ? 6e-3 : 1e-3) << name;
      EXPECT_NEAR(rule.sigma, source->sigma, 1e-3) << name;
      ++compared;
    }
  }
  EXPECT_GT(compared, 1000);
}

TEST(Topology, BondsAreExactlyThePairsAtCovalentDistance) {
  const gemmi::Structure model = example();
  const Topology topology = topology_of(model);
  const std::vector<Scatterer> atoms = covalent_atoms(model);
  for (int a = 0; a < std::ssize(atoms); ++a)
    for (int b = 0; b < a; ++b)
      ASSERT_EQ(gemmi::in_vector(b, topology.atoms[a].bonded), atoms[a].position.dist(atoms[b].position) < 2);
  EXPECT_EQ(topology.held, std::vector<std::string>{"478"});
  EXPECT_TRUE(
      std::ranges::none_of(geometry_quality(topology, atoms).chiral_outliers, &ChiralOutlier::inverted));
  EXPECT_EQ(topology.ncs_partners[10], 10 + gemmi::count_atom_sites(model.first_model().chains[0]));
}

TEST(Topology, NoBondCrossesAGap) {
  gemmi::Structure model = testing::small_crystal();
  const std::size_t whole = topology_of(model).bonds.size();
  std::vector<gemmi::Residue>& residues = model.first_model().chains[0].residues;
  ASSERT_EQ(residues[15].name, "GLY");
  residues.erase(residues.begin() + 15);
  for (int i = 0; i < std::ssize(residues); ++i) residues[i].seqid.num = i + 1;
  EXPECT_EQ(topology_of(model).bonds.size(), whole - 5);
}

TEST(Topology, ConformersAreEachRestrainedAndDoNotMeet) {
  gemmi::Structure model = testing::small_crystal();
  const std::size_t single = topology_of(model).bonds.size();
  gemmi::Residue& leucine = model.first_model().chains[0].residues[4];
  for (const char* name : {"CG", "CD1", "CD2"}) {
    gemmi::Atom& first = *leucine.find_atom(name, '*');
    first.altloc = 'A';
    gemmi::Atom second = first;
    second.altloc = 'B';
    leucine.atoms.push_back(second);
  }
  const Topology topology = topology_of(model);
  EXPECT_EQ(topology.bonds.size(), single + 3);
  std::string altlocs;
  for (const AtomChemistry& atom : topology.atoms) altlocs += atom.altloc;
  for (const PairRestraint& contact :
       find_pairs(topology, covalent_atoms(model), altlocs, model.cell, *model.find_spacegroup()).contacts)
    ASSERT_TRUE(gemmi::is_same_conformer(altlocs[contact.a], altlocs[contact.b]));
}

TEST(Topology, CisPeptidesDisulfidesAndNucleotidesOfDepositedModelsAreFound) {
  SKIP_WITHOUT_MEASURED_DATA();
  const Topology rnase =
      topology_of(read_model(testing::measured_data("structures/rnase-1sar/final.pdb.gz")));
  EXPECT_EQ(
      std::ranges::count_if(rnase.torsions, [](const Restraint& t) { return t.period == 1 && t.value == 0; }),
      2);
  EXPECT_EQ(std::ranges::count(rnase.bonds, 2.031F, &Restraint::value), 2);
  const gemmi::Structure trna = read_model(testing::measured_data("structures/trna-1ehz/final.pdb.gz"));
  const Topology links = topology_of(trna);
  EXPECT_EQ(
      std::ranges::count_if(links.bonds, [](const Restraint& b) { return !b.held && b.value == 1.607F; }),
      75);
  EXPECT_LT(geometry_quality(links, covalent_atoms(trna)).rmsz_bond, 2);
}

TEST(Topology, JoinsTheSugarsOfAGlycanToEachOtherAndToAsparagine) {
  SKIP_WITHOUT_MEASURED_DATA();
  const gemmi::Structure model =
      read_model(testing::measured_data("structures/fc-receptor-3ay4/final.pdb.gz"));
  const Topology topology = topology_of(model);
  const std::vector<gemmi::const_CRA> sites = covalent_sites(model);
  std::ptrdiff_t links = 0;
  for (const Restraint& bond : topology.bonds) {
    const gemmi::const_CRA& a = sites[bond.atoms[0]];
    const gemmi::const_CRA& b = sites[bond.atoms[1]];
    if (a.residue == b.residue || (a.atom->name != "C1" && b.atom->name != "C1")) continue;
    EXPECT_FALSE(bond.held);
    EXPECT_NEAR(a.atom->pos.dist(b.atom->pos), bond.value, 0.1);
    ++links;
  }
  EXPECT_EQ(links,
            std::ranges::count(model.connections, gemmi::Connection::Covale, &gemmi::Connection::type));
  EXPECT_GT(links, 10);
}

TEST(NeighbourGrid, FindsWhatASearchOfEveryImageFinds) {
  const gemmi::UnitCell cell(4.5, 13, 17, 90, 117, 90);
  const gemmi::SpaceGroup& group = *gemmi::find_spacegroup_by_name("C 1 2 1");
  const std::vector<Scatterer> atoms{{{1, 2, 3}}, {{-7, 4, 11}}};
  const gemmi::Position point(3, -5, 8);
  double expected = 0;
  for (const Scatterer& atom : atoms) {
    for (const gemmi::Op& op : group.operations()) {
      const gemmi::Vec3 image =
          gemmi::rot_as_mat33(op).multiply(cell.fractionalize(atom.position)) + gemmi::tran_as_vec3(op);
      for (int n = 0; n < 1000; ++n) {
        const gemmi::Fractional x(image + gemmi::Vec3(std::array{n % 10 - 5, n / 10 % 10 - 5, n / 100 - 5}));
        if (const double distance = cell.orthogonalize(x).dist(point); distance < 6) expected += distance;
      }
    }
  }
  const NeighbourGrid grid(atoms, cell, group, 6);
  double found = 0;
  for (const Neighbour& other : grid.near(point))
    found += (grid.rotations()[other.image.rotation].multiply(atoms[other.atom].position) +
              in_double(other.image.shift))
                 .dist(point);
  EXPECT_GT(expected, 10);
  EXPECT_NEAR(found, expected, 1e-3);
}

TEST(RestraintTerm, ItsGradientAgreesWithFiniteDifferences) {
  gemmi::Structure model = example();
  const Topology topology = topology_of(model);
  testing::shake(model, 0.05);
  std::vector<Scatterer> atoms = covalent_atoms(model);
  std::mt19937 random(3);
  std::normal_distribution<float> normal;
  for (Scatterer& atom : atoms)
    set_displacement(atom, atom.b + 5, Shape::NullaryExpr([&] { return normal(random) / 10; }));
  const NearbyPairs pairs = find_pairs(topology, covalent_atoms(example()), std::string(atoms.size(), '\0'),
                                       model.cell, *model.find_spacegroup());
  EXPECT_TRUE(std::ranges::any_of(pairs.contacts,
                                  [](const PairRestraint& pair) { return pair.image.rotation != 0; }));
  EXPECT_FALSE(pairs.copies.empty());
  // The rigid-bond restraint takes a bond's direction as fixed, so positions are checked without it.
  for (const bool anisotropic : {false, true}) {
    const Layout layout{static_cast<int>(atoms.size()), anisotropic ? Anisotropy::Free : Anisotropy::Kept};
    RestraintTerm term(topology, layout);
    term.configure(pairs, {1, 0.3, 0.2, 0.1, 1}, 100);
    term.linearise(atoms);
    Eigen::VectorXf gradient = Eigen::VectorXf::Zero(layout.size());
    term.add_gradient(gradient);
    for (int i = anisotropic ? layout.positions() : 0; i < layout.size(); i += anisotropic ? 401 : 67) {
      constexpr float step = 1e-3;
      const Eigen::VectorXf shift = step * Eigen::VectorXf::Unit(layout.size(), i);
      const double change =
          term.linearise(shifted(atoms, layout, shift)) - term.linearise(shifted(atoms, layout, -shift));
      EXPECT_NEAR(gradient[i], change / (2 * step), 0.3 + 0.003 * std::abs(gradient[i])) << i;
    }
  }
}

}  // namespace
}  // namespace harker
