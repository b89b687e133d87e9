#pragma once

#include <Eigen/Core>
#include <span>
#include <vector>

#include "compute/fft.hpp"
#include "crystal/algebra.hpp"
#include "solve/place/spherical.hpp"

// Centrosymmetric functions of reciprocal space, and their overlap under every rotation, by spherical
// harmonics (Crowther 1972, in The Molecular Replacement Method, 173; Navaza 1994, Acta Cryst. A50, 157).

namespace harker::place {

/// For each even degree l, the sums over nodes of value times conj(Y_lm): a row for each shell and a column
/// for each m from 0 to l.
using Harmonics = std::vector<Eigen::MatrixXcf>;

Harmonics expand(const SphereGrid& grid, std::span<const float> nodes);

struct RotationMap : EulerGrid {
  std::vector<float> values;  ///< gamma runs fastest, and beta slowest

  [[nodiscard]] float at(int a, int b, int g) const {
    return values[(std::size_t{1} * b * alphas + a) * gammas + g];
  }
  [[nodiscard]] Matrix3 rotation(int a, int b, int g) const;
};

/// The sum over nodes s of fixed(s) moving(R^-1 s), less its mean, for each rotation R. `moving` must have
/// been weighted by solid angle.
RotationMap overlap_map(const Harmonics& fixed, const Harmonics& moving, const EulerGrid& grid);

}  // namespace harker::place
