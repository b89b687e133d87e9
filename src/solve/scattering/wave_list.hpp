#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "compute/fft.hpp"

namespace harker {

/// A symmetry operation, as it acts on waves: F(h) gains F1(mate(h)) exp(2 pi i phase_steps(h) / full_turn).
struct WaveOperation {
  using Index = std::array<int, 3>;
  static constexpr int full_turn = 24;

  std::array<Index, 3> columns;  ///< of the rotation
  Index shift;                   ///< in parts of `full_turn`

  static constexpr int dot(const Index& a, const Index& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
  [[nodiscard]] constexpr Index mate(const Index& hkl) const {
    return {dot(hkl, columns[0]), dot(hkl, columns[1]), dot(hkl, columns[2])};
  }
  [[nodiscard]] constexpr unsigned phase_steps(const Index& hkl) const {
    constexpr int many_turns = full_turn << 20;
    return static_cast<unsigned>(dot(hkl, shift) + many_turns) % full_turn;
  }
};

/// Applies a space group in reciprocal space, between a list of indices and the coefficients of a P 1 grid.
struct WaveList {
  std::vector<WaveOperation> operations;
  std::vector<WaveOperation::Index> indices;
  std::vector<std::uint32_t> order;  ///< the indices that centring allows, in the order of a grid's memory
  std::array<int, 3> max_index{};    ///< the largest |h|, |k| and |l| among the indices and their mates
  /// exp(2 pi i n / full_turn) times the number of centring vectors.
  std::array<Complex, WaveOperation::full_turn> turns;

  /// At each index, the transform of the grid's values together with all their symmetry copies.
  [[nodiscard]] std::vector<Complex> collect(const FourierGrid& grid) const;

  /// The adjoint of `collect`: adds the waves whose values at x are 2 Re sum of conj(f) dF/d(rho(x)). No two
  /// indices may be related by symmetry or by Friedel's law.
  void scatter(std::span<const Complex> f, FourierGrid& grid) const;
};

}  // namespace harker
