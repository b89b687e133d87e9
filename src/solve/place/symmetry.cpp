#include "solve/place/symmetry.hpp"

#include <algorithm>
#include <span>

namespace harker::place {
namespace {

Vector3 fractions(const gemmi::Op::Tran& shift) {
  return Vector3(shift[0], shift[1], shift[2]) / gemmi::Op::DEN;
}

}  // namespace

double Symmetry::asu_volume() const {
  return orthogonalise.determinant() / static_cast<double>(mates.size() * centrings.size());
}

Vector3 Symmetry::reduced(const Vector3& shift) const {
  Vector3 best = Vector3::Ones();
  for (const Vector3& centring : centrings) {
    const Vector3 rest = shift - centring - (shift - centring).array().round().matrix();
    if (rest.norm() < best.norm()) best = rest;
  }
  return best;
}

Symmetry symmetry_of(const gemmi::UnitCell& cell, const gemmi::SpaceGroup& group, const Matrix3& basis) {
  Symmetry symmetry{&group, to_eigen(cell.orth.mat), to_eigen(cell.frac.mat)};
  const gemmi::GroupOps operations = group.operations();
  for (const gemmi::Op& op : operations.sym_ops) {
    const Matrix3 rotation = basis * to_eigen(gemmi::rot_as_mat33(op)) * basis.inverse();
    symmetry.mates.push_back({rotation.array().round(), basis * fractions(op.tran)});
  }
  std::ranges::sort(symmetry.mates, [](const Mate& a, const Mate& b) {
    return std::ranges::lexicographical_compare(std::span(a.rotation.data(), 9),
                                                std::span(b.rotation.data(), 9));
  });
  for (const gemmi::Op::Tran& shift : operations.cen_ops)
    symmetry.centrings.emplace_back(basis * fractions(shift));
  return symmetry;
}

bool same_rotations_and_centring(const Symmetry& a, const Symmetry& b) {
  const auto in_b = [&](const Vector3& shift) { return b.reduced(shift).isZero(1e-6); };
  return std::ranges::equal(a.mates, b.mates,
                            [](const Mate& x, const Mate& y) { return x.rotation == y.rotation; }) &&
         a.centrings.size() == b.centrings.size() && std::ranges::all_of(a.centrings, in_b);
}

std::vector<Image> images_near(const Symmetry& symmetry, const Vector3& point, const Vector3& target,
                               double reach) {
  const Vector3 start = symmetry.fractionalise * point;
  const Vector3 goal = symmetry.fractionalise * target;
  const Vector3 span = reach * symmetry.fractionalise.rowwise().norm();
  std::vector<Image> images;
  for (const Mate& mate : symmetry.mates) {
    const Matrix3 rotation = symmetry.orthogonalise * mate.rotation * symmetry.fractionalise;
    for (const Vector3& centring : symmetry.centrings) {
      const Vector3 gap = goal - (mate.rotation * start + mate.shift + centring);
      const Eigen::Vector3i low = (gap - span).array().ceil().cast<int>();
      const Eigen::Vector3i high = (gap + span).array().floor().cast<int>();
      for (int u = low.x(); u <= high.x(); ++u)
        for (int v = low.y(); v <= high.y(); ++v)
          for (int w = low.z(); w <= high.z(); ++w)
            if (const Vector3 cells(u, v, w); (symmetry.orthogonalise * (gap - cells)).norm() <= reach)
              images.push_back({rotation, symmetry.orthogonalise * (mate.shift + centring + cells)});
    }
  }
  return images;
}

}  // namespace harker::place
