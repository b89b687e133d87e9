#include <gtest/gtest.h>

#include <gemmi/calculate.hpp>
#include <gemmi/pdb.hpp>

#include "base/units.hpp"
#include "formats/models/model_file.hpp"
#include "solve/refine/conformers.hpp"
#include "solve/refine/free_atoms.hpp"
#include "solve/refine/refine.hpp"
#include "solve/refine/sites.hpp"
#include "solve/refine/tls.hpp"
#include "support/planted_crystal.hpp"

namespace harker {
namespace {

constexpr int split_residue = 13;

gemmi::Structure short_chain() {
  gemmi::Structure model = testing::small_crystal();
  model.first_model().chains[0].residues.resize(50);
  return model;
}

/// Gives a lysine a second side chain, turned about its first bond, and a hydrogen in each.
void add_conformer(gemmi::Structure& model, float occupancy) {
  std::vector<gemmi::Atom>& atoms = model.first_model().chains[0].residues[split_residue].atoms;
  const gemmi::Position beta = atoms.at(4).pos;
  const gemmi::Vec3 axis = gemmi::Vec3(beta - atoms[1].pos).normalized();
  atoms.push_back({.name = "HB2", .element = gemmi::El::H, .pos = beta + gemmi::Position(0.9, 0, 0)});
  for (std::size_t i = 5, count = atoms.size(); i < count; ++i) {
    gemmi::Atom second = atoms[i];
    second.pos = beta + gemmi::Position(gemmi::rotate_about_axis(second.pos - beta, axis, radians(120)));
    second.altloc = 'B';
    second.occ = 1 - occupancy;
    atoms[i].altloc = 'A';
    atoms[i].occ = occupancy;
    atoms.push_back(second);
  }
}

TEST(AtomGroups, TheirGradientAgreesWithFiniteDifferences) {
  gemmi::Structure model = short_chain();
  const MergedData data = testing::amplitudes_from(model, 2.2);
  add_conformer(model, 0.5);
  testing::shake(model, 0.3);
  Dictionary dictionary;
  const Topology topology = build_topology(model, dictionary);
  const FreeAtoms free(model, topology);
  ModelFit fit(amplitudes_of(data), free.with_hydrogens(free.atoms));
  std::vector<AtomGroup> groups =
      tls_groups(free_sites(model), free.atoms, fit.curvatures(free.atoms), model.cell, 400);
  groups[0].values.setConstant(0.1F);
  groups.push_back(conformer_groups(free_sites(model), topology, free.atoms).at(0));
  std::vector<ScattererGradient> by_atom = fit.gradient(free.with_hydrogens(free.atoms));
  free.fold_in_hydrogens(by_atom);
  const Eigen::VectorXf gradient = group_gradient(groups, by_atom);
  ASSERT_EQ(gradient.size(), 20);
  for (int i = 0; i < gradient.size(); ++i) {
    constexpr float step = 0.03F;
    double change = 0;
    for (const float sign : {-1.0F, 1.0F}) {
      Eigen::VectorXf shift = sign * step * Eigen::VectorXf::Unit(gradient.size(), i);
      std::vector<Scatterer> moved = free.atoms;
      shift_groups(groups, shift, moved);
      fit.set_atoms(free.with_hydrogens(moved));
      change += sign * (fit.target() + group_energy(groups, shift));
    }
    EXPECT_NEAR(gradient[i], change / (2 * step), 0.03 * gradient.cwiseAbs().maxCoeff()) << i;
  }
}

TEST(Refine, RecoversPlantedOccupanciesAndKeepsTheirSum) {
  gemmi::Structure truth = short_chain();
  for (const gemmi::CRA site : truth.first_model().all()) site.atom->b_iso = 20;
  gemmi::Structure start = truth;
  add_conformer(truth, 0.75);
  add_conformer(start, 0.5);
  const Refinement result = refine(start, testing::amplitudes_from(truth, 1.9), {.waters = false});
  EXPECT_EQ(result.occupancy_groups, 1);
  const std::vector<gemmi::Atom>& atoms = result.model.first_model().chains[0].residues[split_residue].atoms;
  const float first = atoms[5].occ;
  EXPECT_NEAR(first, 0.75, 0.05);
  for (const gemmi::Atom& atom : atoms)
    EXPECT_NEAR(atom.occ, atom.altloc == 'A' ? first : atom.altloc == 'B' ? 1 - first : 1, 1e-5) << atom.name;
}

TEST(Refine, RecoversAPlantedLibrationAndWritesItAsTls) {
  const gemmi::Structure start = short_chain();
  gemmi::Structure truth = start;
  const gemmi::Position centre = gemmi::calculate_center_of_mass(truth.first_model()).get();
  constexpr double libration = square(radians(3));
  for (const gemmi::CRA site : truth.first_model().all()) {
    const gemmi::Vec3f r = in_float(site.atom->pos - centre) * static_cast<float>(std::sqrt(libration));
    site.atom->aniso = Tensor{r.y * r.y, r.x * r.x, 0, -r.x * r.y, 0, 0}.added_kI(0.25);
  }
  const MergedData data = testing::amplitudes_from(truth, 2.2);
  const Refinement result = refine(start, data, {.waters = false});
  const gemmi::Structure written = gemmi::read_pdb_string(pdb_text(result.model).value(), "refined");
  const gemmi::TlsGroup tls = written.meta.refinement.at(0).tls_groups.at(0);
  EXPECT_EQ(tls.selections.at(0).res_end.num, 50);
  EXPECT_NEAR(tls.L.u33, 9, 1.5);
  EXPECT_NEAR(tls.L.u11, 0, 1.5);
  EXPECT_NEAR(tls.L.u22, 0, 1.5);
  EXPECT_NE(mmcif_text(result.model).find("_pdbx_refine_tls.L[3][3]"), std::string::npos);
  EXPECT_NEAR(refine(written, data, {.waters = false}).tls.at(0).L.u33, 9, 1.5);
}

}  // namespace
}  // namespace harker
