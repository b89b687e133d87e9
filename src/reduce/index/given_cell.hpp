#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "reduce/index/basis.hpp"

namespace harker {

/// A cell that the crystal is expected to have, give or take a few percent. By default there is none.
class GivenCell {
 public:
  GivenCell() = default;
  /// `centrings` are the letters of the lattices that the cell may stand for.
  GivenCell(const gemmi::UnitCell& cell, std::string_view centrings);

  explicit operator bool() const { return !cells_.empty(); }
  /// Whether a lattice has this cell, on any axes.
  [[nodiscard]] bool matches(const Matrix3& reciprocal_basis) const;
  /// The lengths of the lattice vectors to look for.
  [[nodiscard]] std::vector<double> edges() const;
  /// Turns the cell to fit the points. Two of its edges must be among `vectors`; the third follows from them.
  [[nodiscard]] std::optional<ShiftedBasis> orient(std::span<const LatticeVector> vectors,
                                                   std::span<const Vector3> points) const;

 private:
  std::vector<Matrix3>
      cells_;  ///< the reduced cell of each centring, smallest first; the columns are its edges
};

}  // namespace harker
