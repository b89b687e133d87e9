#pragma once

#include <bitset>
#include <span>
#include <vector>

#include "crystal/algebra.hpp"

namespace harker {

/// Some of the first points of a list.
using PointSet = std::bitset<1024>;

/// How far, as a share of its length, an edge may be from the one that was expected.
inline constexpr double edge_tolerance = 0.05;

/// A translation of the crystal: direct.dot(point) - offset is near a whole number for a point of its
/// reciprocal lattice. The offset is free because a wrong beam centre shifts all points alike.
struct LatticeVector {
  Vector3 direct;
  double offset = 0;

  [[nodiscard]] double phase(const Vector3& point) const { return direct.dot(point) - offset; }
  [[nodiscard]] double error(const Vector3& point) const { return phase(point) - std::rint(phase(point)); }
  /// Those that lie near its planes.
  [[nodiscard]] PointSet points_near(std::span<const Vector3> points) const;
};

/// The distance between neighbouring points where they are dense: about 1 / the longest cell edge.
/// Points closer than `resolvable` are taken for parts of one spot.
double neighbour_distance(std::span<const Vector3> points, double resolvable);

/// The most strongly periodic directions among `points`, found by Fourier analysis of their projections
/// (Steller, Bolotovsky and Rossmann 1997, J. Appl. Cryst. 30, 1036) and refined; best first, none a multiple
/// of another. `spacing` is their neighbour_distance. If `edges` are given, only vectors of those lengths are
/// sought.
std::vector<LatticeVector> find_lattice_vectors(std::span<const Vector3> points, double spacing,
                                                std::span<const double> edges = {});

/// Refines a vector that is expected, as far as the points can tell.
LatticeVector fit_vector(const Vector3& direct, std::span<const Vector3> points);

}  // namespace harker
