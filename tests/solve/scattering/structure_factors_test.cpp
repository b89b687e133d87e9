#include "solve/scattering/structure_factors.hpp"

#include <gtest/gtest.h>

#include <gemmi/fprime.hpp>
#include <gemmi/it92.hpp>
#include <gemmi/reciproc.hpp>
#include <random>

#include "base/units.hpp"

namespace harker {
namespace {

struct Crystal {
  gemmi::UnitCell cell;
  const gemmi::SpaceGroup& group;
  std::vector<gemmi::Miller> indices;
  std::vector<Scatterer> atoms;
};

/// Every third atom is anisotropic. About 300 of the reflections to `d_min` are kept.
Crystal random_crystal(const char* group, const gemmi::UnitCell& cell, double d_min) {
  Crystal crystal{cell, gemmi::get_spacegroup_by_name(group)};
  const std::vector<gemmi::Miller> all = gemmi::make_miller_vector(cell, &crystal.group, d_min);
  for (std::size_t i = 0; i < all.size(); i += all.size() / 300 + 1) crystal.indices.push_back(all[i]);
  std::mt19937 random(1);
  std::uniform_real_distribution<float> unit(0, 1);
  using gemmi::El;
  constexpr std::array elements{El::C, El::N, El::O, El::C, El::S, El::H, El::C, El::Zn};
  for (std::size_t i = 0; i < 40; ++i) {
    Scatterer atom{{90 * unit(random) - 30, 40 * unit(random), -50 * unit(random)},
                   elements[i % elements.size()],
                   0.5F + unit(random) / 2,
                   static_cast<float>(d_min * d_min) * (5 + 8 * unit(random))};
    if (i % 3 == 0)
      atom.b_anisotropy = Tensor{0.3, -0.1, -0.2, 0.2, -0.1, 0.15}.scaled(atom.b * unit(random));
    crystal.atoms.push_back(atom);
  }
  return crystal;
}

std::complex<double> direct_sum(const Crystal& crystal, std::span<const Scatterer> atoms,
                                const gemmi::Miller& hkl, std::optional<double> wavelength = {}) {
  std::complex<double> sum = 0;
  for (const Scatterer& atom : atoms) {
    double f = gemmi::IT92<double>::get(atom.element, 0).calculate_sf(crystal.cell.calculate_stol_sq(hkl));
    if (wavelength)
      gemmi::cromer_liberman(gemmi::Element(atom.element).atomic_number(), gemmi::hc() / *wavelength, &f);
    for (const gemmi::Op& op : crystal.group.operations()) {
      const gemmi::Vec3 s = crystal.cell.frac.mat.left_multiply(gemmi::Vec3(op.apply_to_hkl(hkl)));
      const double decay = (atom.b * s.length_sq() + atom.b_anisotropy.r_u_r(s)) / 4;
      sum += atom.occupancy * f *
             std::polar(std::exp(-decay), 2 * pi * s.dot(atom.position) - op.phase_shift(hkl));
    }
  }
  return sum;
}

double relative_error(const Crystal& crystal, const ScatteringOptions& options = {}) {
  const std::vector<Complex> f =
      structure_factors(crystal.atoms, crystal.cell, crystal.group, crystal.indices, options);
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < f.size(); ++i) {
    const auto exact = direct_sum(crystal, crystal.atoms, crystal.indices[i], options.anomalous_wavelength);
    error += std::norm(exact - std::complex<double>(f[i]));
    size += std::norm(exact);
  }
  return std::sqrt(error / size);
}

TEST(StructureFactors, AgreeWithDirectSummationInEveryKindOfLattice) {
  EXPECT_LT(relative_error(random_crystal("P 1", {21, 25, 29, 70, 108, 115}, 1.0)), 1e-3);
  EXPECT_LT(relative_error(random_crystal("C 1 2 1", {60, 31, 42, 90, 124, 90}, 1.8)), 1e-3);
  EXPECT_LT(relative_error(random_crystal("P 61 2 2", {45, 45, 80, 90, 90, 120}, 2.5)), 1e-3);
  EXPECT_LT(relative_error(random_crystal("R 3 :H", {65, 65, 30, 90, 90, 120}, 2.0)), 1e-3);
  EXPECT_LT(relative_error(random_crystal("I 21 3", {70, 70, 70, 90, 90, 90}, 4.0)), 1e-3);
}

TEST(StructureFactors, AtomsMayBeWiderThanTheCell) {
  EXPECT_LT(relative_error(random_crystal("P 1 21 1", {4.8, 9, 30, 90, 95, 90}, 2.0)), 1e-3);
}

TEST(StructureFactors, TheAnomalousPartAgreesWithDirectSummation) {
  Crystal crystal = random_crystal("P 41", {35, 35, 40, 90, 90, 90}, 2.0);
  crystal.atoms.resize(8);
  EXPECT_LT(relative_error(crystal, {.anomalous_wavelength = 1.2}), 2e-3);
}

TEST(StructureFactors, GradientsAgreeWithFiniteDifferences) {
  const Crystal crystal = random_crystal("C 1 2 1", {30, 21, 22, 90, 110, 90}, 1.8);
  std::mt19937 random(2);
  std::normal_distribution<float> normal;
  std::vector<Complex> by_factor(crystal.indices.size());
  for (Complex& value : by_factor) value = {normal(random), normal(random)};
  const std::vector<ScattererGradient> gradients =
      StructureFactorCalculator(crystal.cell, crystal.group, crystal.indices)
          .gradient(crystal.atoms, by_factor);

  for (const std::size_t i : {0, 1, 3, 4}) {
    const auto slope = [&](const auto& change) {
      constexpr float step = 0.01;
      double sum = 0;
      for (const float sign : {-1.0F, 1.0F}) {
        Scatterer atom = crystal.atoms[i];
        change(atom, sign * step);
        for (std::size_t j = 0; j < by_factor.size(); ++j)
          sum +=
              sign *
              (std::conj(by_factor[j]) * Complex(direct_sum(crystal, {&atom, 1}, crystal.indices[j]))).real();
      }
      return sum / (2 * step);
    };
    const ScattererGradient& gradient = gradients[i];
    for (int axis = 0; axis < 3; ++axis)
      EXPECT_NEAR(gradient.position.at(axis), slope([&](Scatterer& a, float x) { a.position.at(axis) += x; }),
                  0.02 * gradient.position.length());
    EXPECT_NEAR(gradient.occupancy, slope([](Scatterer& a, float x) { a.occupancy += x; }), 0.5);
    EXPECT_NEAR(gradient.b.trace(), slope([](Scatterer& a, float x) { a.b += x; }), 0.05);
    EXPECT_NEAR(2 * gradient.b.u13, slope([](Scatterer& a, float x) { a.b_anisotropy.u13 += x; }), 0.05);
  }
}

}  // namespace
}  // namespace harker
