#pragma once

#include <gemmi/symmetry.hpp>
#include <gemmi/unitcell.hpp>

#include "compute/fft.hpp"

namespace harker {

/// Density over the whole cell, in e/A^3 and with a mean of zero.
struct DensityMap {
  gemmi::UnitCell cell;
  FourierGrid grid;
  double rms = 0;

  /// By linear interpolation.
  [[nodiscard]] double at(const gemmi::Position& point) const;
};

/// The Fourier synthesis of unique reflections, on a grid of a third of their resolution that has the group's
/// symmetry. Coefficients that are NaN, or beyond `d_min`, are left out.
DensityMap synthesise(const gemmi::UnitCell& cell, const gemmi::SpaceGroup& group,
                      std::span<const gemmi::Miller> indices, std::span<const Complex> coefficients,
                      double d_min = 0);

}  // namespace harker
