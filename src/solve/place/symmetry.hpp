#pragma once

#include <gemmi/symmetry.hpp>
#include <gemmi/unitcell.hpp>
#include <vector>

#include "crystal/algebra.hpp"

namespace harker::place {

/// A symmetry operation on fractional coordinates.
struct Mate {
  Matrix3 rotation;
  Vector3 shift;
};

/// A space group in a cell.
struct Symmetry {
  const gemmi::SpaceGroup* group = nullptr;
  Matrix3 orthogonalise;
  Matrix3 fractionalise;
  std::vector<Mate> mates;  ///< without centring; groups with the same rotations list them in the same order
  std::vector<Vector3> centrings;

  [[nodiscard]] double asu_volume() const;
  /// A fractional shift, less the nearest translation of the lattice.
  [[nodiscard]] Vector3 reduced(const Vector3& shift) const;
};

/// `basis` turns the fractional coordinates to which `group` refers into those of `cell`.
Symmetry symmetry_of(const gemmi::UnitCell& cell, const gemmi::SpaceGroup& group,
                     const Matrix3& basis = Matrix3::Identity());

/// Whether the two differ at most in their screw translations.
bool same_rotations_and_centring(const Symmetry& a, const Symmetry& b);

/// A symmetry operation of the infinite crystal, on Cartesian coordinates.
struct Image {
  Matrix3 rotation;
  Vector3 shift;
  [[nodiscard]] Vector3 operator()(const Vector3& point) const { return rotation * point + shift; }
};

/// Every operation that brings `point` within `reach` of `target`.
std::vector<Image> images_near(const Symmetry& symmetry, const Vector3& point, const Vector3& target,
                               double reach);

}  // namespace harker::place
