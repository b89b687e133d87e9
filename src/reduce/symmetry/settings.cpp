#include "reduce/symmetry/settings.hpp"

#include <algorithm>
#include <gemmi/cellred.hpp>
#include <numeric>

#include "base/units.hpp"
#include "compute/bulk.hpp"
#include "reduce/symmetry/screw_axes.hpp"

namespace harker {
namespace {

using gemmi::Op;
using LatticeVector = std::array<int, 3>;

LatticeVector rotated(const Op& rotation, const LatticeVector& vector) {
  return Op{rotation.transposed_rot(), {}}.apply_to_hkl(vector);
}

bool is_perpendicular_to_axis(const Op& rotation, LatticeVector vector) {
  LatticeVector sum{};
  for (int turn = 0; turn < rotation.rot_type(); ++turn, vector = rotated(rotation, vector))
    for (int i = 0; i < 3; ++i) sum[i] += vector[i];
  return sum == LatticeVector{};
}

/// The vectors that can be axes of a conventional cell: those along a rotation axis, the shortest across the
/// main one, and the simplest.
std::vector<LatticeVector> possible_axes(const gemmi::UnitCell& cell, const Rotations& rotations) {
  constexpr int reach = 3;  // a hexagonal c axis is three primitive layers long
  constexpr int shortest = 14;
  std::vector<LatticeVector> all;
  for (int u = -reach; u <= reach; ++u)
    for (int v = -reach; v <= reach; ++v)
      for (int w = -reach; w <= reach; ++w)
        if (std::gcd(u, std::gcd(v, w)) == 1) all.push_back({u, v, w});
  std::ranges::stable_sort(
      all, {}, [&](const LatticeVector& v) { return cell.orth.mat.multiply(gemmi::Vec3(v)).length_sq(); });

  const Op& main = *std::ranges::max_element(rotations, {}, &Op::rot_type);
  std::vector<LatticeVector> axes;
  int across = 0;
  for (const LatticeVector& vector : all) {
    const bool along = std::any_of(rotations.begin() + 1, rotations.end(),
                                   [&](const Op& rotation) { return rotated(rotation, vector) == vector; });
    const bool short_across = is_perpendicular_to_axis(main, vector) && across++ < shortest;
    const bool simple = std::ranges::all_of(vector, [](int part) { return std::abs(part) <= 1; });
    if (along || short_across || simple) axes.push_back(vector);
  }
  return axes;
}

/// The columns of `basis` are the new axes on the reduced cell.
bool makes_group(const Op& basis, const Rotations& rotations, const gemmi::GroupOps& group) {
  if (basis.det_rot() != static_cast<int>(group.cen_ops.size()) * Op::DEN * Op::DEN * Op::DEN) return false;
  const auto is_lattice_point = [&](const Op::Tran& centring) {
    return std::ranges::all_of(rotated(basis, centring), [](int part) { return part % Op::DEN == 0; });
  };
  const auto is_among_rotations = [&](const Op& wanted) {
    const Op::Rot product = basis.combine(wanted).rot;
    return std::ranges::any_of(rotations,
                               [&](const Op& rotation) { return rotation.combine(basis).rot == product; });
  };
  return std::ranges::all_of(group.cen_ops, is_lattice_point) &&
         std::all_of(group.sym_ops.begin() + 1, group.sym_ops.end(), is_among_rotations);
}

/// Less is better.
auto unconventionality(const ReducedLattice& lattice, gemmi::UnitCell symmetric, const Op& basis,
                       const gemmi::SpaceGroup& group) {
  constexpr double tie = 1e-3;  // A and degrees
  const gemmi::UnitCell cell = symmetric.changed_basis_backward(basis, false);
  const Op reindex = lattice.from_input.combine(basis);
  int change = 0;
  for (int i = 0; i < 3; ++i)
    for (int j = 0; j < 3; ++j) change += std::abs(reindex.rot[i][j] - Op::identity().rot[i][j]);
  const bool as_given = change == 0 && lattice.input_group->laue_class() == group.laue_class();
  const bool acute = group.ext != 'R' && std::min({cell.alpha, cell.beta, cell.gamma}) < 90 - tie;
  const bool reduced = group.number == 1 && basis.rot == Op::identity().rot;
  return std::tuple(!as_given, !reduced, acute, std::round((cell.a + cell.b + cell.c) / tie),
                    std::round(cell.a / tie), std::round(cell.b / tie), change);
}

}  // namespace

ReducedLattice reduce_lattice(const gemmi::UnitCell& cell, const gemmi::SpaceGroup& group) {
  gemmi::GruberVector vector(cell, group.centring_type(), true);
  vector.niggli_reduce(1e-6 * std::cbrt(square(cell.volume)));
  Op basis = *vector.change_of_basis;
  if (basis.det_rot() < 0) basis.rot = basis.negated_rot();
  return {vector.get_cell(), basis, &group};
}

Rotations input_rotations(const ReducedLattice& lattice) {
  gemmi::GroupOps proper;
  for (Op operation : lattice.input_group->operations().derive_symmorphic().sym_ops) {
    if (operation.det_rot() < 0) operation.rot = operation.negated_rot();
    operation = lattice.from_input.inverse().combine(operation).combine(lattice.from_input);
    if (proper.find_by_rotation(operation.rot) == nullptr) proper.sym_ops.push_back(operation);
  }
  return proper.sym_ops;
}

std::vector<Setting> settings_for(const ReducedLattice& lattice, const Rotations& rotations,
                                  const gemmi::SpaceGroup& group) {
  const gemmi::GroupOps operations = group.operations();
  if (operations.sym_ops.size() != rotations.size()) return {};
  const gemmi::UnitCell symmetric = symmetrised_cell(lattice.cell, rotations);
  using Ranked = std::pair<decltype(unconventionality(lattice, symmetric, {}, group)), Op>;
  const auto consider = [&](std::vector<Ranked>& found, const Op& basis) {
    if (makes_group(basis, rotations, operations))
      found.emplace_back(unconventionality(lattice, symmetric, basis, group),
                         lattice.from_input.combine(basis));
  };
  const std::vector<LatticeVector> axes = possible_axes(symmetric, rotations);
  std::vector<Ranked> ranked = parallel_collect<Ranked>(
      axes.size(),
      [&](std::vector<Ranked>& found, std::size_t first) {
        const LatticeVector& a = axes[first];
        for (const LatticeVector& b : axes) {
          for (const LatticeVector& c : axes) {
            Op basis{};
            for (int i = 0; i < 3; ++i) basis.rot[i] = {a[i] * Op::DEN, b[i] * Op::DEN, c[i] * Op::DEN};
            consider(found, basis);
          }
        }
      },
      1);
  consider(ranked, lattice.from_input.inverse());
  std::ranges::sort(ranked);
  std::vector<Setting> settings;
  for (const auto& [rank, reindex] : ranked)
    if (settings.empty() || settings.back().reindex.rot != reindex.rot)
      settings.push_back({&group, {reindex.rot, {}}});
  return settings;
}

Setting conventional_setting(const ReducedLattice& lattice, const Rotations& rotations) {
  if (rotations.size() == 1)
    return {&gemmi::get_spacegroup_p1(),
            lattice.input_group->number == 1 ? Op::identity() : Op{lattice.from_input.rot, {}}};
  std::vector<const gemmi::SpaceGroup*> groups = groups_with_same_rotations(*lattice.input_group);
  for (const gemmi::SpaceGroup& group : gemmi::spacegroup_tables::main)
    if (group.is_reference_setting()) groups.push_back(&group);
  for (const gemmi::SpaceGroup* group : groups) {
    if (!group->is_sohncke() || !group->is_symmorphic()) continue;
    const std::vector<Setting> settings = settings_for(lattice, rotations, *group);
    if (!settings.empty()) return settings.front();
  }
  throw std::logic_error("a group of lattice rotations has no conventional setting");
}

std::optional<MovedGroup> before_reindexing(const Setting& setting, const gemmi::SpaceGroup& given) {
  const std::vector<Op> operations = setting.group->operations().all_ops_sorted();
  for (const gemmi::SpaceGroup* group : groups_with_same_rotations(given)) {
    if (group->number != setting.group->number) continue;
    const std::vector<Op> wanted = group->operations().all_ops_sorted();
    for (int shift = 0; shift < Op::DEN * Op::DEN * Op::DEN; ++shift) {
      const Op move{setting.reindex.rot,
                    {shift % Op::DEN, shift / Op::DEN % Op::DEN, shift / Op::DEN / Op::DEN}};
      const Op back = move.inverse();
      if (std::ranges::all_of(operations, [&](const Op& operation) {
            return std::binary_search(wanted.begin(), wanted.end(),
                                      move.combine(operation).combine(back).wrap());
          }))
        return MovedGroup{group, move};
    }
  }
  return std::nullopt;
}

}  // namespace harker
