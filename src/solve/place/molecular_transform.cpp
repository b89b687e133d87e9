#include "solve/place/molecular_transform.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "solve/scattering/structure_factors.hpp"

namespace harker::place {
namespace {

/// The box that leaves an r.m.s. interpolation error of about 4%, and keeps outlying atoms well inside.
Vector3 box_for(const Body& body) {
  constexpr double per_rms_extent = 11;
  constexpr double per_extent = 3.5;
  Vector3 box = per_rms_extent * body.spread.cwiseSqrt();
  for (const Scatterer& atom : body.atoms)
    box = box.cwiseMax(per_extent * to_eigen(atom.position).cwiseAbs());
  return box;
}

/// Linear interpolation weakens an atom by sinc^2 of its place in the box; this makes up for it.
std::vector<Scatterer> compensated_atoms(const Body& body, const Vector3& box) {
  std::vector<Scatterer> atoms = body.atoms;
  for (Scatterer& atom : atoms) {
    for (int axis = 0; axis < 3; ++axis) {
      const double angle = pi * atom.position.at(axis) / box[axis];
      if (angle != 0) atom.occupancy *= square(angle / std::sin(angle));
    }
  }
  return atoms;
}

/// Divides by the r.m.s. amplitude at each resolution, which is linear between knots.
void normalise(std::vector<Complex>& values, const std::vector<float>& lengths) {
  constexpr float knots_per_unit = 100;  // resolves the features that secondary structure gives a Wilson plot
  std::vector<double> sum(static_cast<std::size_t>(std::ranges::max(lengths) * knots_per_unit) + 2);
  std::vector<double> weight(sum.size(), 1e-30);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const float x = lengths[i] * knots_per_unit;
    const auto knot = static_cast<std::size_t>(x);
    for (const auto& [at, share] : {std::pair{knot, knot + 1 - x}, std::pair{knot + 1, x - knot}}) {
      sum[at] += share * std::norm(values[i]);
      weight[at] += share;
    }
  }
  for (std::size_t knot = 0; knot < sum.size(); ++knot) sum[knot] = std::sqrt(sum[knot] / weight[knot]);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const float x = lengths[i] * knots_per_unit;
    const auto knot = static_cast<std::size_t>(x);
    values[i] /= static_cast<float>(sum[knot] + (x - knot) * (sum[knot + 1] - sum[knot]));
  }
}

}  // namespace

MolecularTransform::MolecularTransform(const Body& body, double d_min, Device* device)
    : box_(box_for(body)),
      reach_((box_ / d_min).cast<int>().array() + 2),
      values_(offset(reach_.x() + 1, -reach_.y(), 0)) {
  const Vector3 step = box_.cwiseInverse();
  std::vector<gemmi::Miller> indices;
  std::vector<float> lengths;
  for (int x = -reach_.x(); x <= reach_.x(); ++x) {
    for (int y = -reach_.y(); y <= reach_.y(); ++y) {
      for (int z = 0; z <= reach_.z(); ++z) {
        const Vector3 s = step.cwiseProduct(Vector3(x, y, z));
        if ((s.cwiseAbs() - step).cwiseMax(0).squaredNorm() > 1 / square(d_min)) break;
        indices.push_back({x, y, z});
        lengths.push_back(static_cast<float>(s.norm()));
      }
    }
  }
  constexpr double sampling = 2.4;
  const gemmi::UnitCell cell(box_.x(), box_.y(), box_.z(), 90, 90, 90);
  std::vector<Complex> values =
      structure_factors(compensated_atoms(body, box_), cell, gemmi::get_spacegroup_p1(), indices,
                        {.sampling = sampling, .device = device});
  normalise(values, lengths);
  for (std::size_t i = 0; i < indices.size(); ++i)
    values_[offset(indices[i][0], indices[i][1], indices[i][2])] = values[i];
  if (device == nullptr) return;
  on_device_.emplace(*device, values_);
  device->wait();
}

std::size_t MolecularTransform::offset(int x, int y, int z) const {
  return (static_cast<std::size_t>(x + reach_.x()) * (2 * reach_.y() + 1) + y + reach_.y()) *
             (reach_.z() + 1) +
         z;
}

HalfGrid MolecularTransform::grid_in(const Complex* values) const {
  const int stride_y = 2 * (reach_.z() + 1);
  return {reinterpret_cast<const float*>(values + offset(0, 0, 0)), stride_y * (2 * reach_.y() + 1),
          stride_y};
}

}  // namespace harker::place
