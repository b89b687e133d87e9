#include "solve/ligand/ligand_fit.hpp"

#include <gemmi/calculate.hpp>
#include <gemmi/chemcomp.hpp>

#include "base/units.hpp"
#include "formats/models/model_file.hpp"
#include "solve/ligand/relax.hpp"
#include "solve/refine/refine.hpp"
#include "support/files.hpp"
#include "support/planted_crystal.hpp"

namespace harker {
namespace {

/// Bonds, angles and hands as in the residue, but no coordinates, planes or torsions.
gemmi::ChemComp dictionary_from(const gemmi::Residue& residue) {
  gemmi::ChemComp monomer{.name = residue.name};
  for (const gemmi::Atom& atom : residue.atoms) {
    monomer.atoms.push_back({.id = atom.name, .el = atom.element});
    std::vector<gemmi::Atom> near;
    for (const gemmi::Atom& other : residue.atoms)
      if (&other != &atom && other.pos.dist(atom.pos) < 1.95) near.push_back(other);
    for (const gemmi::Atom& a : near) {
      if (a.name < atom.name)
        monomer.rt.bonds.push_back(
            {.id1 = {1, a.name}, .id2 = {1, atom.name}, .value = a.pos.dist(atom.pos), .esd = 0.02});
      for (const gemmi::Atom& b : near)
        if (a.name < b.name)
          monomer.rt.angles.push_back({{1, a.name},
                                       {1, atom.name},
                                       {1, b.name},
                                       degrees(gemmi::calculate_angle(a.pos, atom.pos, b.pos)),
                                       3});
    }
    if (near.size() < 3) continue;
    const double volume = gemmi::calculate_chiral_volume(atom.pos, near[0].pos, near[1].pos, near[2].pos);
    if (std::abs(volume) > 1.5)
      monomer.rt.chirs.push_back(
          {{1, atom.name},
           {1, near[0].name},
           {1, near[1].name},
           {1, near[2].name},
           volume > 0 ? gemmi::ChiralityType::Positive : gemmi::ChiralityType::Negative});
  }
  return monomer;
}

/// A chain of carbons, whose second bond is double and cis.
gemmi::ChemComp chain_of(int length) {
  gemmi::Residue residue;
  residue.name = "OIL";
  for (int i = 0; i < length; ++i)
    residue.atoms.push_back(
        {.name = "C" + std::to_string(i), .element = gemmi::El::C, .pos = {1.25 * i, 0.8 * (i % 2), 0}});
  residue.atoms[0].pos = {1.3, 2.28, 0};
  gemmi::ChemComp monomer = dictionary_from(residue);
  for (int i = 0; i < length; ++i) monomer.atoms[i].xyz = residue.atoms[i].pos;
  monomer.rt.find_bond("C1", "C2")->type = gemmi::BondType::Double;
  return monomer;
}

TEST(LigandFit, EveryConformerKeepsADoubleBondAsTheDictionaryDrawsIt) {
  const Molecule molecule = molecule_of(chain_of(7));
  EXPECT_EQ(molecule.joints.size(), 3U);
  for (const Pose& conformer : conformers_of(molecule))
    EXPECT_NEAR((conformer.points.col(0) - conformer.points.col(3)).norm(), 2.9, 0.2);
}

TEST(LigandFit, FindsThePoseOfAFlexibleInhibitorAndDoubtsAnotherCompound) {
  gemmi::Structure model = read_model(testing::source_path("examples/1hpv.pdb"));
  model.first_model().chains.at(2).residues.resize(1);
  const gemmi::Residue inhibitor = model.first_model().chains[2].residues[0];
  const MergedData data = testing::amplitudes_from(model, 2.2);
  model.first_model().chains.resize(2);
  const Refinement result =
      refine(model, data, {.waters = false, .ligands = {chain_of(40), dictionary_from(inhibitor)}});
  EXPECT_EQ(result.model.first_model().chains.size(), 2U);
  ASSERT_EQ(result.ligands.size(), 2U);
  const LigandFit& best = result.ligands[0];
  ASSERT_EQ(best.residue.name, inhibitor.name);
  EXPECT_GT(best.correlation, 0.85);
  // Atoms that symmetry exchanges may trade names.
  double sum = 0;
  for (const gemmi::Atom& atom : inhibitor.atoms) {
    double nearest = INFINITY;
    for (const gemmi::Atom& fitted : best.residue.atoms)
      if (fitted.element == atom.element) nearest = std::min(nearest, fitted.pos.dist_sq(atom.pos));
    sum += nearest;
  }
  EXPECT_LT(std::sqrt(sum / inhibitor.atoms.size()), 0.6);
  EXPECT_FALSE(result.ligands[1].convincing()) << result.ligands[1].correlation;
  EXPECT_EQ(std::ranges::count(result.findings, "ligand_not_in_model", &Finding::code), 1);
}

}  // namespace
}  // namespace harker
