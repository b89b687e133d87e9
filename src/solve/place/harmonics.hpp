#pragma once

#include <Eigen/Core>
#include <span>
#include <vector>

#include "compute/fft.hpp"
#include "crystal/algebra.hpp"

// Centrosymmetric functions of reciprocal space, and their overlap under every rotation, by spherical
// harmonics (Crowther 1972, in The Molecular Replacement Method, 173; Navaza 1994, Acta Cryst. A50, 157).

namespace harker::place {

/// Nodes on the upper halves of concentric spheres, dense enough for harmonics up to `degree`.
struct SphereGrid {
  SphereGrid(int max_degree, double max_s);

  int degree;
  double s_max;
  int shells;
  int rings;      ///< from the pole to the equator
  int ring_size;  ///< whole blocks

  [[nodiscard]] double radius(int shell) const { return s_max * (shell + 1) / shells; }
  [[nodiscard]] double polar_angle(int ring) const;
  [[nodiscard]] std::size_t ring_start(int shell, int ring) const {
    return (std::size_t{1} * shell * rings + ring) * ring_size;
  }
  [[nodiscard]] std::size_t size() const { return ring_start(shells, 0); }

  /// Shares a weight at `s` and `-s` among the nodes around them.
  void spread(const Vector3& s, float weight, std::vector<float>& nodes) const;
};

/// For each even degree l, the sums over nodes of value times conj(Y_lm): a row for each shell and a column
/// for each m from 0 to l.
using Harmonics = std::vector<Eigen::MatrixXcf>;

Harmonics expand(const SphereGrid& grid, std::span<const float> nodes);

/// Values on a grid of Euler angles, rotation = Rz(alpha) Ry(beta) Rz(gamma).
struct RotationMap {
  int alphas = 0;
  int betas = 0;
  int gammas = 0;
  double alpha_step = 0;
  double beta_step = 0;
  std::vector<float> values;

  [[nodiscard]] double beta(int b) const { return (b + 0.5) * beta_step; }
  [[nodiscard]] float at(int a, int b, int g) const {
    return values[(std::size_t{1} * b * alphas + a) * gammas + g];
  }
  [[nodiscard]] Matrix3 rotation(int a, int b, int g) const;
};

/// The symmetry of the fixed function that lets a rotation map be smaller.
struct AxialSymmetry {
  int order = 1;  ///< about z
  bool turns_z_over = false;
};

/// The sum over nodes s of fixed(s) moving(R^-1 s), less its mean, for each rotation R. `moving` must have
/// been weighted by solid angle.
RotationMap overlap_map(const Harmonics& fixed, const Harmonics& moving, AxialSymmetry symmetry);

}  // namespace harker::place
