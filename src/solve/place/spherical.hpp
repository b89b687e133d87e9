#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/units.hpp"
#include "compute/portable.hpp"
#include "solve/place/kernels.hpp"

// The grids and functions that the rotation function is built from, on the CPU and on a card.

namespace harker::place {

/// Nodes on the upper halves of concentric spheres, dense enough for harmonics up to `degree`.
struct SphereGrid {
  SphereGrid(int max_degree, double max_s);

  int degree;
  float s_max;
  int shells;
  int ring_size;  ///< whole blocks
  int rings;      ///< from the pole to the equator

  /// The angle between neighbours on a ring, and between rings.
  [[nodiscard]] constexpr float step() const { return static_cast<float>(2 * pi) / ring_size; }
  [[nodiscard]] constexpr float radius(int shell) const { return s_max * (shell + 1) / shells; }
  [[nodiscard]] constexpr float polar_angle(int ring) const { return (ring + 0.5F) * step(); }
  /// What a node and its Friedel mate stand for.
  [[nodiscard]] HARKER_HOST_DEVICE float solid_angle(int ring) const {
    return 2 * std::sin(polar_angle(ring)) * square(step());
  }
  [[nodiscard]] constexpr std::size_t ring_start(int shell, int ring) const {
    return (std::size_t{1} * shell * rings + ring) * ring_size;
  }
  [[nodiscard]] constexpr std::size_t size() const { return ring_start(shells, 0); }

  /// Calls `add(node, share)` for the nodes around `to_s` times an index, or around its Friedel mate.
  template <typename Add>
  HARKER_HOST_DEVICE void spread(const Linear& to_s, const Shift& hkl, const Add& add) const {
    Shift s = applied(to_s, hkl);
    if (s[2] < 0) s = {-s[0], -s[1], -s[2]};
    const float across = std::sqrt(square(s[0]) + square(s[1]));
    // Rounding must not choose the longitude of a point on the axis.
    const float longitude = across > 1e-5F * s[2] ? std::atan2(s[1], s[0]) : 0;
    const Shift at{
        std::clamp(std::sqrt(square(across) + square(s[2])) / s_max * shells - 1, 0.F, shells - 1.001F),
        std::atan2(across, s[2]) / step() - 0.5F, longitude / step()};
    const Shift low{std::floor(at[0]), std::floor(at[1]), std::floor(at[2])};
    for (int corner = 0; corner < 8; ++corner) {
      std::array<int, 3> node{};
      float share = 1;
      for (int axis = 0; axis < 3; ++axis) {
        const int side = (corner >> axis) & 1;
        node[axis] = static_cast<int>(low[axis]) + side;
        share *= side == 1 ? at[axis] - low[axis] : 1 - (at[axis] - low[axis]);
      }
      // Past the pole or the equator lies the opposite side of the same ring.
      const int ring = std::clamp(node[1], 0, rings - 1);
      const int along = (node[2] + ring_size + (ring == node[1] ? 0 : ring_size / 2)) % ring_size;
      add(ring_start(node[0], ring) + along, share);
    }
  }
};

/// The symmetry of the fixed function that lets a rotation map be smaller.
struct AxialSymmetry {
  int order = 1;  ///< about z
  bool turns_z_over = false;
};

/// Rotations Rz(alpha) Ry(beta) Rz(gamma), dense enough for harmonics up to `degree`.
struct EulerGrid {
  EulerGrid(int even_degree, AxialSymmetry symmetry);

  int degree;
  int order;  ///< alpha covers one in so many parts of a turn
  int gammas;
  int alphas;
  int betas;
  double alpha_step;
  double beta_step;

  [[nodiscard]] double beta(int b) const { return (b + 0.5) * beta_step; }
};

/// Wigner's d at angles of 1/2, 3/2, ... steps, by its recurrence in the degree (Kostelec and Rockmore 2008,
/// J. Fourier Anal. Appl. 14, 145). This only points to its tables.
struct Wigner {
  int degree;
  int angles;
  const float* floats;    ///< cosines, then sqrt(l^2 - m^2)
  const double* doubles;  ///< log factorials, then the powers of the half angles' sines and cosines in turn

  [[nodiscard]] constexpr const float* cosines() const { return floats; }
  [[nodiscard]] constexpr int root_index(int l, int m) const { return angles + m * (degree + 2) + l; }
  [[nodiscard]] constexpr int power_index(int power) const { return 2 * degree + 1 + 2 * power * angles; }

  /// What `first` needs, for all angles alike.
  [[nodiscard]] HARKER_HOST_DEVICE double size(int m, int n) const {
    const int a = std::abs(m - n);
    const int b = std::abs(m + n);
    return (m > n && a % 2 != 0 ? -1 : 1) * std::exp((doubles[a + b] - doubles[a] - doubles[b]) / 2);
  }

  /// At the lowest degree, max(|m|, |n|). Values too small to matter are zero, never denormal.
  [[nodiscard]] HARKER_HOST_DEVICE float first(int angle, int m, int n, double size) const {
    const double d = size * doubles[power_index(std::abs(m - n)) + angle] *
                     doubles[power_index(std::abs(m + n)) + angles + angle];
    return std::abs(d) > 1e-30 ? static_cast<float>(d) : 0;
  }

  [[nodiscard]] HARKER_HOST_DEVICE WignerStep step(int l, int m, int n) const {
    if (l == 0) return {1, 0, 0, 0, 0};
    const auto roots = [&](int at) {
      return floats[root_index(at, std::abs(m))] * floats[root_index(at, std::abs(n))];
    };
    const float next = 1 / roots(l + 1);
    const float odd = next * (2 * l + 1);
    return {odd * (l + 1), odd * m * n / l, next * (l + 1) / l * roots(l), 0, 0};
  }
};

struct WignerTables {
  WignerTables(int max_degree, int angle_count, double step);

  int degree;
  int angles;
  std::vector<float> floats;
  std::vector<double> doubles;

  [[nodiscard]] Wigner view() const { return {degree, angles, floats.data(), doubles.data()}; }
};

/// Turns d^l_m0 into the size of Y_lm.
HARKER_HOST_DEVICE inline float harmonic_norm(int l) {
  return std::sqrt((2 * l + 1) / static_cast<float>(4 * pi));
}

/// The overlap of two real functions needs no negative m, and takes a negative n from the positive one.
constexpr float order_factor(int m, int n) {
  return (m == 0 ? 1.F : 2.F) * (n < 0 && n % 2 != 0 ? -1.F : 1.F);
}

}  // namespace harker::place
