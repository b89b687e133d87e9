#pragma once

#include <gemmi/symmetry.hpp>
#include <gemmi/unitcell.hpp>
#include <span>
#include <vector>

#include "compute/fft.hpp"

namespace harker {

/// A size for fast transforms whose planes of points are at most `spacing` apart. With a `group`, its
/// operations map the grid onto itself.
GridSize grid_size(const gemmi::UnitCell& cell, double spacing, const gemmi::SpaceGroup* group = nullptr);

/// Applies a space group in reciprocal space, between a list of indices and the coefficients of a P 1 grid.
class SymmetricWaves {
 public:
  SymmetricWaves(const gemmi::SpaceGroup& group, std::vector<gemmi::Miller> indices);

  [[nodiscard]] const std::vector<gemmi::Miller>& indices() const { return indices_; }
  /// The largest |h|, |k| and |l| among the indices and their symmetry mates.
  [[nodiscard]] const std::array<int, 3>& max_index() const { return max_index_; }

  /// At each index, the transform of the grid's values together with all their symmetry copies.
  [[nodiscard]] std::vector<Complex> collect(const FourierGrid& grid) const;

  /// The adjoint of `collect`: adds the waves whose values at x are 2 Re sum of conj(f) dF/d(rho(x)). No two
  /// indices may be related by symmetry or by Friedel's law.
  void scatter(std::span<const Complex> f, FourierGrid& grid) const;

 private:
  /// Calls `visit(i, mate, factor)` for each index and rotation, where F(indices[i]) is the sum of factor
  /// F1(mate). Calls for different indices run in parallel.
  template <typename Visit>
  void for_each_mate(const Visit& visit) const;

  std::vector<gemmi::Op> operations_;  ///< with rotations in whole numbers
  std::vector<gemmi::Miller> indices_;
  std::vector<std::uint32_t> order_;  ///< the indices that centring allows, in the order of a grid's memory
  std::array<int, 3> max_index_{};
  std::array<Complex, gemmi::Op::DEN> turns_;  ///< exp(2 pi i n / 24) times the number of centring vectors
};

}  // namespace harker
