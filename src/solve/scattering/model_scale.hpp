#pragma once

#include <span>

#include "compute/fft.hpp"
#include "solve/scattering/amplitudes.hpp"

namespace harker {

/// F(model) = exp(log_k - s.B.s / 4) (F(atoms) + solvent_density exp(-solvent_b s^2 / 4) F(mask)).
struct ModelScale {
  double log_k = 0;
  gemmi::SMat33<double> b_by_index{};  ///< B as a quadratic form of h, k and l
  double solvent_density = 0.35;       ///< e/A^3
  double solvent_b = 46;
  double twin_fraction = 0;  ///< the share of the intensity that comes from a reflection's twin mate

  [[nodiscard]] float overall(const gemmi::Miller& hkl) const {
    return std::exp(static_cast<float>(log_k - b_by_index.r_u_r(hkl) / 4));
  }
  [[nodiscard]] float solvent(float s2) const {
    return static_cast<float>(solvent_density) * std::exp(static_cast<float>(-solvent_b / 4) * s2);
  }
  /// B in the orthogonal frame.
  [[nodiscard]] gemmi::SMat33<double> b(const gemmi::UnitCell& cell) const {
    return b_by_index.transformed_by(cell.orth.mat);
  }
};

/// Fits the scale to the working set by robust least squares on amplitudes, from `start` if one is given.
ModelScale fit_model_scale(const Amplitudes& data, std::span<const Complex> f_atoms,
                           std::span<const Complex> f_mask, const ModelScale* start = nullptr);

}  // namespace harker
