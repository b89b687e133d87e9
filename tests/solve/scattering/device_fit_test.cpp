#include "compute/parallel.hpp"
#include "formats/models/model_file.hpp"
#include "solve/refine/refine.hpp"
#include "support/devices.hpp"
#include "support/planted_crystal.hpp"

namespace harker {
namespace {

DEVICE_TEST_SUITE(DeviceRefinement);

/// Thirty residues, with a hydrogen and anisotropic atoms among them.
gemmi::Structure fragment_in(const char* group, const gemmi::UnitCell& cell) {
  gemmi::Structure model = testing::small_crystal();
  std::vector<gemmi::Residue>& residues = model.first_model().chains[0].residues;
  residues.resize(30);
  residues[0].atoms.back().element = gemmi::El::H;
  for (gemmi::Residue& residue : residues) residue.atoms[0].aniso = {0.3, 0.2, 0.4, 0.1, 0, -0.05};
  set_crystal(model, cell, gemmi::get_spacegroup_by_name(group));
  return model;
}

std::vector<gemmi::Structure> crystals() {
  return {fragment_in("P 1", {9, 27, 31, 75, 100, 112}), fragment_in("C 1 2 1", {61, 24, 30, 90, 115, 90}),
          fragment_in("P 61", {38, 38, 34, 90, 90, 120})};
}

double relative_difference(std::span<const Complex> found, std::span<const Complex> expected) {
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    error += std::norm(found[i] - expected[i]);
    size += std::norm(expected[i]);
  }
  return std::sqrt(error / size);
}

/// One list for each kind of derivative.
std::array<std::vector<Complex>, 3> lists_of(std::span<const ScattererGradient> gradients) {
  std::array<std::vector<Complex>, 3> lists;
  for (const ScattererGradient& gradient : gradients) {
    for (int axis = 0; axis < 3; ++axis) lists[0].emplace_back(gradient.position.at(axis));
    lists[1].emplace_back(gradient.occupancy);
    for (const float element : gradient.b.elements_pdb()) lists[2].emplace_back(element);
  }
  return lists;
}

TEST_P(DeviceRefinement, StructureFactorsAndGradientsAreTheCpus) {
  for (const gemmi::Structure& model : crystals()) {
    const Amplitudes data = amplitudes_of(testing::amplitudes_from(model, 2.8));
    std::vector<Scatterer> atoms = scatterers_of(model.first_model());
    StructureFactorCalculator cpu(data.cell, *data.group, data.indices());
    StructureFactorCalculator card(data.cell, *data.group, data.indices(), {.device = device.get()});
    // The second round, with fewer atoms, must find nothing left of the first.
    for (int round = 0; round < 2; ++round, atoms.resize(atoms.size() / 2)) {
      const std::vector<Complex> f = cpu.calculate(atoms);
      EXPECT_LT(relative_difference(card.calculate(atoms), f), 2e-5);
      const auto expected = lists_of(cpu.gradient(atoms, f));
      const auto found = lists_of(card.gradient(atoms, f));
      for (int kind = 0; kind < 3; ++kind) EXPECT_LT(relative_difference(found[kind], expected[kind]), 1e-4);
    }
  }
}

TEST_P(DeviceRefinement, TheSolventIsTheCpus) {
  for (const gemmi::Structure& model : crystals()) {
    const Amplitudes data = amplitudes_of(testing::amplitudes_from(model, 2.5));
    std::vector<Scatterer> atoms = scatterers_of(model.first_model());
    SolventCalculator card(data.cell, *data.group, data.indices(), device.get());
    for (int round = 0; round < 2; ++round, atoms.resize(atoms.size() / 2))
      EXPECT_LT(
          relative_difference(card.calculate(atoms),
                              SolventMask(atoms, data.cell, *data.group).structure_factors(data.indices())),
          1e-5);
  }
}

TEST_P(DeviceRefinement, EndsWithTheCpusRFactorsAndRepeatsExactly) {
  gemmi::Structure model = testing::small_crystal();
  model.first_model().chains[0].residues.resize(30);
  const MergedData data = testing::amplitudes_from(model, 3.2);
  testing::shake(model, 0.3);
  const Refinement expected = refine(model, data, {.waters = false});
  const Refinement found = refine(model, data, {.waters = false, .device = device.get()});
  EXPECT_LT(found.r.free, found.r_start.free / 2);
  EXPECT_NEAR(found.r.work, expected.r.work, 1e-4);
  EXPECT_NEAR(found.r.free, expected.r.free, 1e-4);
  with_threads(1, [&] {
    EXPECT_EQ(refine(model, data, {.waters = false, .device = device.get()}).maps.density,
              found.maps.density);
  });
}

}  // namespace
}  // namespace harker
