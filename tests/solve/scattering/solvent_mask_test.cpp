#include "solve/scattering/solvent_mask.hpp"

#include <gemmi/solmask.hpp>

#include "base/units.hpp"
#include "formats/models/model_file.hpp"
#include "support/files.hpp"

namespace harker {
namespace {

/// The example, in its own crystal and in a skewed one.
std::vector<gemmi::Structure> crystals() {
  std::vector<gemmi::Structure> models(2, read_model(testing::source_path("examples/1hpv.pdb")));
  set_crystal(models[1], {41, 47, 52, 75, 100, 112}, gemmi::get_spacegroup_p1());
  return models;
}

TEST(SolventMask, AgreesWithGemmisButForPointsOnAnAtomsRadius) {
  for (const gemmi::Structure& model : crystals()) {
    const SolventMask mask(scatterers_of(model.first_model()), model.cell, *model.find_spacegroup());
    gemmi::Grid<std::int8_t> expected;
    expected.setup_from(model);
    expected.set_size(mask.size()[0], mask.size()[1], mask.size()[2]);
    gemmi::SolventMasker masker(gemmi::AtomicRadiiSet::Refmac);

    masker.put_mask_on_grid(expected, model.first_model());
    std::size_t different = 0;
    for (const auto point : expected)
      different += mask.is_solvent(point.u, point.v, point.w) != (*point.value == 1);
    EXPECT_LT(different, expected.point_count() / 20000);
  }
}

TEST(SolventMask, ClosesASmallCavityAcrossTheFacesOfTheCellButNotALargeOne) {
  const gemmi::UnitCell cell(45, 20, 20, 90, 90, 90);
  for (const double radius : {4.5, 6.0}) {
    std::vector<Scatterer> shell;
    for (int i = 0; i < 20 * 20; ++i) {
      const int ring = i / 20;
      const double z = (ring - 9.5) / 10;
      const std::complex<double> xy = std::polar(std::sqrt(1 - z * z), pi * i / 10);
      shell.push_back({gemmi::Position(xy.real(), xy.imag(), z) * radius});
    }
    EXPECT_EQ(SolventMask(shell, cell, gemmi::get_spacegroup_p1()).is_solvent(0, 0, 0), radius > 5);
  }
}

TEST(SolventMask, ItsTransformAgreesWithASumOverItsPoints) {
  const gemmi::Structure model = crystals().back();
  const SolventMask mask(scatterers_of(model.first_model()), model.cell, *model.find_spacegroup());
  const std::vector<gemmi::Miller> indices{{1, 0, 0}, {-2, 1, 3}, {3, -4, -2}};
  const std::vector<Complex> f = mask.structure_factors(indices);
  const auto [nu, nv, nw] = mask.size();
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const gemmi::Vec3 step(1.0 * indices[i][0] / nu, 1.0 * indices[i][1] / nv, 1.0 * indices[i][2] / nw);
    std::complex<double> sum = 0;
    for (int w = 0; w < nw; ++w)
      for (int v = 0; v < nv; ++v)
        for (int u = 0; u < nu; ++u)
          if (mask.is_solvent(u, v, w)) sum += std::polar(1.0, 2 * pi * step.dot(gemmi::Vec3(u, v, w)));
    sum *= model.cell.volume / nu / nv / nw;
    EXPECT_LT(std::abs(Complex(sum) - f[i]), 0.02 * std::abs(sum));
  }
}

}  // namespace
}  // namespace harker
