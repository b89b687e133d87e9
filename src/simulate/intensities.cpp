#include "simulate/intensities.hpp"

#include <gemmi/reciproc.hpp>
#include <map>

#include "solve/scattering/solvent_mask.hpp"
#include "solve/scattering/structure_factors.hpp"

namespace harker {

std::vector<TrueIntensity> true_intensities(std::span<const Scatterer> atoms, const gemmi::UnitCell& cell,
                                            const gemmi::SpaceGroup& group, double d_min, double wavelength) {
  // Typical of protein crystals (Fokine and Urzhumtsev 2002, Acta Cryst. D58, 1387).
  constexpr double solvent_density = 0.35;
  constexpr double solvent_b = 46;
  const std::vector<gemmi::Miller> unique = gemmi::make_miller_vector(cell, &group, d_min);
  const std::vector<Complex> normal = structure_factors(atoms, cell, group, unique);
  const std::vector<Complex> anomalous =
      structure_factors(atoms, cell, group, unique, {.anomalous_wavelength = wavelength});
  const std::vector<Complex> solvent = SolventMask(atoms, cell, group).structure_factors(unique);

  const gemmi::GroupOps operations = group.operations();
  std::map<gemmi::Miller, double> sphere;
  for (std::size_t i = 0; i < unique.size(); ++i) {
    const auto solvent_scale =
        static_cast<float>(solvent_density * std::exp(-solvent_b * cell.calculate_stol_sq(unique[i])));
    const Complex f = normal[i] + solvent_scale * solvent[i];
    const Complex lag = Complex(0, 1) * anomalous[i];
    for (const gemmi::Op& op : operations.sym_ops) {
      const gemmi::Miller mate = op.apply_to_hkl(unique[i]);
      sphere.emplace(mate, std::norm(f + lag));
      sphere.emplace(gemmi::Miller{-mate[0], -mate[1], -mate[2]}, std::norm(f - lag));
    }
  }
  std::vector<TrueIntensity> reflections;
  reflections.reserve(sphere.size());
  for (const auto& [hkl, intensity] : sphere) reflections.push_back({hkl, intensity});
  return reflections;
}

}  // namespace harker
