#include "solve/place/origin.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace harker::place {
namespace {

/// The point near `guess` about which the operations of `symmetry` are those of `wanted`.
std::optional<Vector3> origin_near(const Symmetry& symmetry, const Symmetry& wanted, const Vector3& guess) {
  const auto misfit = [&](std::size_t i, const Vector3& origin) {
    const Mate& mate = symmetry.mates[i];
    return symmetry.reduced(mate.shift + mate.rotation * origin - origin - wanted.mates[i].shift);
  };
  // The small diagonal keeps the guess along a polar axis.
  Matrix3 normal = 1e-9 * Matrix3::Identity();
  Vector3 pull = Vector3::Zero();
  for (std::size_t i = 0; i < symmetry.mates.size(); ++i) {
    const Matrix3 slope = Matrix3::Identity() - symmetry.mates[i].rotation;
    normal += slope.transpose() * slope;
    pull += slope.transpose() * misfit(i, guess);
  }
  const Vector3 origin = guess + normal.inverse() * pull;
  for (std::size_t i = 0; i < symmetry.mates.size(); ++i)
    if (misfit(i, origin).norm() > 1e-5) return std::nullopt;
  return origin;
}

}  // namespace

std::vector<Matrix3> similar_bases(const gemmi::UnitCell& cell, const gemmi::UnitCell& wanted) {
  constexpr double length_tolerance = 0.06;
  constexpr double angle_tolerance = radians(5);
  constexpr int reach = 2;  // as far as the settings of a centred monoclinic cell lie apart
  const Matrix3 have = to_eigen(cell.orth.mat);
  const Matrix3 want = to_eigen(wanted.orth.mat);
  std::array<std::vector<Vector3>, 3> axes;
  for (int axis = 0; axis < 3; ++axis)
    for (int u = -reach; u <= reach; ++u)
      for (int v = -reach; v <= reach; ++v)
        for (int w = -reach; w <= reach; ++w)
          if (std::abs((have * Vector3(u, v, w)).norm() / want.col(axis).norm() - 1) < length_tolerance)
            axes[axis].emplace_back(u, v, w);
  const auto angles = [](const Matrix3& basis) -> Eigen::Array33d {
    const Matrix3 units = basis.colwise().normalized();
    return (units.transpose() * units).array().min(1).acos();
  };
  std::vector<Matrix3> bases;
  for (const Vector3& a : axes[0])
    for (const Vector3& b : axes[1])
      for (const Vector3& c : axes[2])
        if (const Matrix3 basis = (Matrix3() << a, b, c).finished();
            basis.determinant() == 1 &&
            (angles(have * basis) - angles(want)).abs().maxCoeff() < angle_tolerance)
          bases.push_back(basis);
  std::ranges::stable_sort(bases, {},
                           [](const Matrix3& basis) { return (basis - Matrix3::Identity()).squaredNorm(); });
  return bases;
}

gemmi::Op reindexing_to(const Matrix3& basis) {
  gemmi::Op op = gemmi::Op::identity();
  for (int row = 0; row < 3; ++row)
    for (int column = 0; column < 3; ++column)
      op.rot[row][column] = static_cast<int>(basis(row, column)) * gemmi::Op::DEN;
  return op;
}

gemmi::UnitCell cell_in(gemmi::UnitCell cell, const Matrix3& basis) {
  return basis.isIdentity() ? cell : cell.changed_basis_backward(reindexing_to(basis), false);
}

Matrix3 to_data_frame(const gemmi::UnitCell& cell, const Matrix3& basis) {
  return to_eigen(cell.orth.mat) * basis * to_eigen(cell_in(cell, basis).frac.mat);
}

std::optional<Homecoming> way_home(const MergedData& data, const Symmetry& symmetry, const Body& body,
                                   const Pose& pose, const gemmi::Structure& file, bool may_reindex) {
  // Molecules move by less than this between crystals of one form.
  constexpr double most_turn = radians(15);
  constexpr double most_shift = 5;  // A
  const gemmi::SpaceGroup* group = file.find_spacegroup();
  if (!file.cell.is_crystal() || group == nullptr) return std::nullopt;
  for (const Matrix3& basis : similar_bases(data.cell, file.cell)) {
    const Symmetry wanted = symmetry_of(data.cell, *group, basis);
    if (!same_rotations_and_centring(wanted, symmetry) ||
        !(may_reindex || (basis.isIdentity() && group == symmetry.group)))
      continue;
    const Matrix3 back = to_data_frame(data.cell, basis).transpose();
    for (const Mate& mate : symmetry.mates) {
      const Matrix3 turn = back * symmetry.orthogonalise * mate.rotation * symmetry.fractionalise;
      if (Eigen::AngleAxisd(turn * pose.rotation * body.axes.transpose()).angle() > most_turn) continue;
      const Vector3 guess = mate.rotation * symmetry.fractionalise * pose.centre + mate.shift -
                            basis * to_eigen(file.cell.frac.mat) * body.centre;
      const std::optional<Vector3> origin = origin_near(symmetry, wanted, guess);
      if (origin && (symmetry.orthogonalise * (*origin - guess)).norm() < most_shift)
        return Homecoming{
            {group, reindexing_to(basis)},
            {to_gemmi_matrix(turn), to_gemmi_vector(back * symmetry.orthogonalise * (mate.shift - *origin))}};
    }
  }
  return std::nullopt;
}

}  // namespace harker::place
