#pragma once

#include <optional>

#include "solve/scattering/cloud_transform.hpp"
#include "solve/scattering/form_factor.hpp"
#include "solve/scattering/scatterer.hpp"
#include "solve/scattering/symmetric_waves.hpp"

namespace harker {

struct ScatteringOptions {
  /// If given, atoms scatter with f'' at this wavelength in place of f. With both results in hand,
  /// F(h) = F + i F'' and F(-h) = conj(F - i F'').
  std::optional<double> anomalous_wavelength;
  /// Grid points for each d_min. Fewer make the transform cheaper and the atoms wider; the error stays near
  /// 0.1%.
  double sampling = 2.7;
  Device* device = nullptr;  ///< null for the CPU
};

/// Derivatives of a function of the structure factors by one atom's parameters.
struct ScattererGradient {
  gemmi::Vec3 position;
  float occupancy = 0;
  Tensor b{};  ///< by each of the nine elements of the whole tensor; its trace is that by Scatterer::b
};

/// Structure factors of atoms and their symmetry copies at fixed indices. The atoms alone are blurred, spread
/// on a grid and transformed (Ten Eyck 1977, Acta Cryst. A33, 486); symmetry is applied to the coefficients.
class StructureFactorCalculator {
 public:
  StructureFactorCalculator(const gemmi::UnitCell& cell, const gemmi::SpaceGroup& group,
                            std::vector<gemmi::Miller> indices, const ScatteringOptions& options = {});

  /// In electrons, one for each index.
  std::vector<Complex> calculate(std::span<const Scatterer> atoms);

  /// Carries the derivatives of a function by the structure factors (by the real part, plus i times that by
  /// the imaginary part) back to the atoms, through one map (Agarwal 1978, Acta Cryst. A34, 791). The indices
  /// must be unique under symmetry and Friedel's law.
  std::vector<ScattererGradient> gradient(std::span<const Scatterer> atoms,
                                          std::span<const Complex> by_factor);

  /// Valid for the elements of the atoms that were last given.
  [[nodiscard]] const FormFactor& form_factor(gemmi::El element) const {
    return forms_[form_numbers_[static_cast<int>(element)] - 1];
  }

 private:
  GridModel on_grid(std::span<const Scatterer> atoms, double tail_decay);
  void unblur(std::span<Complex> f, double blur, double scale) const;

  gemmi::UnitCell cell_;
  ScatteringOptions options_;
  std::vector<float> inverse_d2_;
  double d_min_;
  GridSize size_;
  std::unique_ptr<CloudTransform> transform_;
  std::vector<FormFactor> forms_;
  std::array<std::uint8_t, static_cast<int>(gemmi::El::END)> form_numbers_{};  ///< from 1, or 0 for none yet
};

/// For a single use.
inline std::vector<Complex> structure_factors(std::span<const Scatterer> atoms, const gemmi::UnitCell& cell,
                                              const gemmi::SpaceGroup& group,
                                              std::vector<gemmi::Miller> indices,
                                              const ScatteringOptions& options = {}) {
  return StructureFactorCalculator(cell, group, std::move(indices), options).calculate(atoms);
}

}  // namespace harker
