#include "solve/scattering/model_fit.hpp"

#include <gtest/gtest.h>

#include "base/units.hpp"
#include "support/planted_crystal.hpp"

namespace harker {
namespace {

TEST(ModelFit, RecoversPlantedSolventAndAnisotropy) {
  const gemmi::Structure model = testing::small_crystal();
  MergedData data = testing::amplitudes_from(model, 2.5);
  const gemmi::SMat33<double> planted{12, -4, 25, 0, 5, 0};
  for (MergedReflection& r : data.reflections)
    r.amplitude.mean.value *= static_cast<float>(
        std::exp(-planted.r_u_r(data.cell.frac.mat.left_multiply(gemmi::Vec3(r.hkl))) / 4));
  const ModelFit fit(amplitudes_of(data), scatterers_of(model.first_model()));
  EXPECT_NEAR(fit.scale().solvent_density, 0.38, 0.01);
  EXPECT_NEAR(fit.scale().solvent_b, 55, 4);
  const gemmi::SMat33<double> b = fit.scale().b(data.cell);
  for (int i = 0; i < 6; ++i) EXPECT_NEAR(b.elements_pdb()[i], planted.elements_pdb()[i], 0.5);
  EXPECT_LT(fit.r_factors().free, 0.03);
}

TEST(ModelFit, SigmaAFollowsLuzzatisFormula) {
  gemmi::Structure model = testing::small_crystal();
  const MergedData data = testing::amplitudes_from(model, 2.0);
  constexpr double error = 0.5;
  testing::shake(model, error);
  for (const ShellFit& shell :
       ModelFit(amplitudes_of(data), scatterers_of(model.first_model())).shell_fits()) {
    if (shell.d_max > 3.5) continue;
    EXPECT_NEAR(shell.sigma_a, std::exp(-2 * square(pi * error) / 3 / (shell.d_max * shell.d_min)), 0.08);
  }
}

TEST(ModelFit, TheGradientIsThatOfTheTarget) {
  gemmi::Structure model = testing::small_crystal();
  const MergedData data = testing::amplitudes_from(model, 2.5);
  testing::shake(model, 0.4);
  const std::vector<Scatterer> atoms = scatterers_of(model.first_model());
  ModelFit fit(amplitudes_of(data), atoms);
  const std::vector<ScattererGradient> gradient = fit.gradient(atoms);
  constexpr double step = 1e-3;
  double expected = 0;
  double change = 0;
  for (const double sign : {-1, 1}) {
    std::vector<Scatterer> moved = atoms;
    for (std::size_t i = 0; i < atoms.size(); ++i) {
      moved[i].position += gemmi::Position(sign * step * gradient[i].position);
      expected += step * gradient[i].position.length_sq();
    }
    fit.set_atoms(moved);
    change += sign * fit.target();
  }
  EXPECT_NEAR(change / expected, 1, 0.01);
}

}  // namespace
}  // namespace harker
