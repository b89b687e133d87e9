#include "reduce/index/given_cell.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace harker {
namespace {

bool alike(const Vector3& edge, const Vector3& wanted) {
  return std::abs(edge.norm() / wanted.norm() - 1) < edge_tolerance;
}

bool alike_in_angle(const Vector3& u, const Vector3& v, const Vector3& wanted_u, const Vector3& wanted_v) {
  constexpr double tolerance = radians(3);
  const auto angle = [](const Vector3& a, const Vector3& b) {
    return std::atan2(a.cross(b).norm(), a.dot(b));
  };
  return std::abs(angle(u, v) - angle(wanted_u, wanted_v)) < tolerance;
}

/// Two edges, and their normal at a length that grows with theirs.
Matrix3 frame_of(const Vector3& u, const Vector3& v) {
  Matrix3 frame;
  frame << u, v, u.cross(v) / std::sqrt(u.cross(v).norm());
  return frame;
}

struct Orientation {
  std::array<LatticeVector, 3> edges;
  std::size_t indexed = 0;
};

/// Takes `u` and `v` for the cell's first two edges, if they are like them and index more than `best`.
void try_pair(const Matrix3& cell, const LatticeVector& u, const LatticeVector& v,
              std::span<const Vector3> points, Orientation& best) {
  constexpr double worthwhile_gain = 1.03;
  if (!alike(v.direct, cell.col(1)) || !alike_in_angle(u.direct, v.direct, cell.col(0), cell.col(1))) return;
  const PointSet on_both = u.points_near(points) & v.points_near(points);
  if (static_cast<double>(on_both.count()) <= worthwhile_gain * static_cast<double>(best.indexed)) return;
  const Vector3 third = frame_of(cell.col(0), cell.col(1)).inverse() * cell.col(2);
  for (const double side : {1, -1}) {
    const LatticeVector w =
        fit_vector(frame_of(u.direct, v.direct) * third.cwiseProduct(Vector3(1, 1, side)), points);
    const std::size_t indexed = (on_both & w.points_near(points)).count();
    if (indexed > best.indexed) best = {{u, v, w}, indexed};
  }
}

Orientation best_orientation(Matrix3 cell, std::span<const LatticeVector> vectors,
                             std::span<const Vector3> points) {
  Orientation best;
  for (int turn = 0; turn < 3; ++turn) {
    cell.col(0).swap(cell.col(1));
    cell.col(1).swap(cell.col(2));
    for (const LatticeVector& u : vectors) {
      if (!alike(u.direct, cell.col(0))) continue;
      for (const LatticeVector& v : vectors) {
        try_pair(cell, u, v, points, best);
        try_pair(cell, u, {-v.direct, -v.offset}, points, best);
      }
    }
  }
  return best;
}

/// Whether three of a lattice's short vectors form the cell.
bool holds_cell(std::span<const Vector3> vectors, double volume, const Matrix3& cell) {
  for (const Vector3& a : vectors)
    for (const Vector3& b : vectors) {
      if (!alike(a, cell.col(0)) || !alike(b, cell.col(1)) || !alike_in_angle(a, b, cell.col(0), cell.col(1)))
        continue;
      for (const Vector3& c : vectors)
        if (alike(c, cell.col(2)) && alike_in_angle(a, c, cell.col(0), cell.col(2)) &&
            alike_in_angle(b, c, cell.col(1), cell.col(2)) &&
            std::lround(std::abs(a.cross(b).dot(c)) / volume) == 1)
          return true;
    }
  return false;
}

}  // namespace

GivenCell::GivenCell(const gemmi::UnitCell& cell, std::string_view centrings) {
  for (const char centring : centrings)
    cells_.emplace_back(
        reduced(to_eigen(cell.primitive_orth_matrix(centring)).inverse().transpose()).inverse().transpose());
  std::ranges::stable_sort(cells_, {}, [](const Matrix3& each) { return each.determinant(); });
}

bool GivenCell::matches(const Matrix3& reciprocal_basis) const {
  const Matrix3 edges = reduced(reciprocal_basis).inverse().transpose();
  std::vector<Vector3> vectors;
  for (const double i : {-1, 0, 1})
    for (const double j : {-1, 0, 1})
      for (const double k : {-1, 0, 1}) vectors.emplace_back(edges * Vector3(i, j, k));
  return std::ranges::any_of(
      cells_, [&](const Matrix3& cell) { return holds_cell(vectors, edges.determinant(), cell); });
}

std::vector<double> GivenCell::edges() const {
  std::vector<double> lengths;
  for (const Matrix3& cell : cells_)
    for (const auto edge : cell.colwise()) lengths.push_back(edge.norm());
  return lengths;
}

std::optional<ShiftedBasis> GivenCell::orient(std::span<const LatticeVector> vectors,
                                              std::span<const Vector3> points) const {
  Orientation best;
  for (const Matrix3& cell : cells_)
    if (const Orientation found = best_orientation(cell, vectors, points);
        nearly_as_many * static_cast<double>(found.indexed) > static_cast<double>(best.indexed))
      best = found;
  if (best.indexed == 0) return {};
  return basis_from(best.edges);
}

}  // namespace harker
