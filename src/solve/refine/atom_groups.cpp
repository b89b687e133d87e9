#include "solve/refine/atom_groups.hpp"

#include <algorithm>

namespace harker {
namespace {

constexpr int width = Layout::shape_components;
/// A conformer keeps enough for the data to bring it back, and for a reader to notice it.
constexpr float least_occupancy = 0.05F;

/// Calls `visit(group, its part of the vector)`.
template <typename Groups, typename Vector, typename Visit>
void for_each_part(Groups groups, Vector& vector, const Visit& visit) {
  Eigen::Index next = 0;
  for (auto& group : groups) {
    visit(group, vector.segment(next, group.modes.cols()));
    next += group.modes.cols();
  }
}

/// A value for each row of a group's modes, from the first one or all five that `of_atom(atom)` gives.
template <typename OfAtom>
Eigen::VectorXf by_row(const AtomGroup& group, const OfAtom& of_atom) {
  const Eigen::Index each = group.kind == AtomGroup::Kind::Tls ? width : 1;
  Eigen::VectorXf rows(group.modes.rows());
  for (int i = 0; i < std::ssize(group.atoms); ++i)
    rows.segment(each * i, each) = of_atom(group.atoms[i]).head(each);
  return rows;
}

void remove_frozen(std::span<const AtomGroup> groups, Eigen::Ref<Eigen::VectorXf> vector) {
  Shape along = Shape::Zero();
  for_each_part(groups, vector, [&](const AtomGroup& group, auto part) {
    along += group.frozen.transpose().lazyProduct(part);
  });
  for_each_part(groups, vector,
                [&](const AtomGroup& group, auto part) { part -= group.frozen.lazyProduct(along); });
}

}  // namespace

int parameter_count(std::span<const AtomGroup> groups) {
  int count = 0;
  for (const AtomGroup& group : groups) count += static_cast<int>(group.modes.cols());
  return count;
}

void shift_groups(std::span<const AtomGroup> groups, Eigen::Ref<Eigen::VectorXf> shift,
                  std::span<Scatterer> atoms) {
  remove_frozen(groups, shift);
  for_each_part(groups, shift, [&](const AtomGroup& group, auto own) {
    const Eigen::VectorXf change = group.modes.lazyProduct(own);
    float share = 1;
    for (int i = 0; i < std::ssize(group.atoms); ++i) {
      Scatterer& atom = atoms[group.atoms[i]];
      if (group.kind == AtomGroup::Kind::Tls)
        set_displacement(atom, atom.b, shape_of(atom) + change.segment<width>(width * i) / atom.b);
      else if (change[i] < 0)
        share = std::clamp((least_occupancy - atom.occupancy) / change[i], 0.0F, share);
    }
    if (group.kind == AtomGroup::Kind::Tls) return;
    own *= share;
    for (int i = 0; i < std::ssize(group.atoms); ++i) atoms[group.atoms[i]].occupancy += share * change[i];
  });
}

void accept_shift(std::span<AtomGroup> groups, const Eigen::VectorXf& shift) {
  for_each_part(groups, shift, [](AtomGroup& group, auto own) { group.values += own; });
}

double group_energy(std::span<const AtomGroup> groups, const Eigen::VectorXf& shift) {
  double sum = 0;
  for_each_part(groups, shift, [&](const AtomGroup& group, auto own) {
    sum += group.stiffness * (group.values + own).squaredNorm() / 2;
  });
  return sum;
}

Eigen::VectorXf group_gradient(std::span<const AtomGroup> groups,
                               std::span<const ScattererGradient> gradients) {
  Eigen::VectorXf result(parameter_count(groups));
  for_each_part(groups, result, [&](const AtomGroup& group, auto own) {
    const Eigen::VectorXf rows = by_row(group, [&](int atom) -> Shape {
      if (group.kind == AtomGroup::Kind::Tls) return components_of(gradients[atom].b);
      return Shape::Constant(gradients[atom].occupancy);
    });
    own = group.modes.transpose().lazyProduct(rows) + group.stiffness * group.values;
  });
  remove_frozen(groups, result);
  return result;
}

Eigen::VectorXf group_curvature(std::span<const AtomGroup> groups,
                                std::span<const ModelFit::Curvature> curvatures) {
  Eigen::VectorXf result(parameter_count(groups));
  for_each_part(groups, result, [&](const AtomGroup& group, auto own) {
    const Eigen::VectorXf rows = by_row(group, [&](int atom) -> Shape {
      return Shape::Constant(group.kind == AtomGroup::Kind::Tls ? shape_over_b_curvature * curvatures[atom].b
                                                                : curvatures[atom].occupancy);
    });
    own = group.modes.cwiseAbs2().transpose().lazyProduct(rows).array() + group.stiffness;
  });
  return result;
}

}  // namespace harker
