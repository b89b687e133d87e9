#pragma once

#include <gemmi/unitcell.hpp>
#include <optional>
#include <span>
#include <vector>

#include "reduce/index/lattice_vectors.hpp"

namespace harker {

/// Points lie near reciprocal_basis * h + shift, for whole h.
struct ShiftedBasis {
  Matrix3 reciprocal_basis;
  Vector3 shift;
};

/// A smaller cell stands if it indexes this share of the points that a larger one does.
inline constexpr double nearly_as_many = 0.85;

/// On the Niggli cell.
ShiftedBasis basis_from(const std::array<LatticeVector, 3>& edges);

/// Cells made of three of `vectors`: the smallest that indexes nearly as many points as any, then the one
/// that indexes the most, if that is larger.
std::vector<ShiftedBasis> choose_bases(std::span<const LatticeVector> vectors,
                                       std::span<const Vector3> points);

/// A smaller cell, if whole classes of indices are empty among the indexed points.
std::optional<Matrix3> without_empty_classes(const Matrix3& reciprocal_basis,
                                             std::span<const Vector3> indexed);

/// A larger cell, if the points that were left unindexed gather at half or third indices. Ignoring such weak
/// reflections would give the average of two molecules with excellent statistics.
std::optional<Matrix3> with_fractional_indices(const Matrix3& reciprocal_basis,
                                               std::span<const Vector3> unindexed, std::size_t indexed_count);

/// The same lattice on its right-handed Niggli cell.
Matrix3 reduced(const Matrix3& reciprocal_basis);

gemmi::UnitCell cell_of(const Matrix3& reciprocal_basis);

}  // namespace harker
