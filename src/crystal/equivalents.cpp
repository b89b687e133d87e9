#include "crystal/equivalents.hpp"

#include <algorithm>
#include <numeric>

namespace harker {
namespace {

constexpr std::size_t chunk = 8192;

std::vector<Batch> reindexed(std::vector<Batch> batches, const gemmi::Op& reindex) {
  const Matrix3 to_old_index = to_eigen(gemmi::rot_as_mat33(reindex).inverse()).transpose();
  for (Batch& batch : batches)
    if (batch.geometry) batch.geometry->reciprocal_basis = batch.geometry->reciprocal_basis * to_old_index;
  return batches;
}

}  // namespace

gemmi::Miller greatest_mate(const gemmi::Miller& hkl, const std::vector<gemmi::Op>& rotations) {
  gemmi::Miller greatest = hkl;
  for (const gemmi::Op& rotation : rotations) {
    const gemmi::Miller mate = rotation.apply_to_hkl(hkl);
    greatest = std::max({greatest, mate, gemmi::Miller{-mate[0], -mate[1], -mate[2]}});
  }
  return greatest;
}

std::vector<std::uint32_t> order_by_index(std::span<const gemmi::Miller> indices) {
  std::vector<std::uint32_t> order(indices.size());
  if (indices.empty()) return order;
  gemmi::Miller low = indices[0], high = indices[0];
  for (const gemmi::Miller& hkl : indices) {
    for (int axis = 0; axis < 3; ++axis) {
      low[axis] = std::min(low[axis], hkl[axis]);
      high[axis] = std::max(high[axis], hkl[axis]);
    }
  }
  // Two stable counting sorts: by l, then by the column (h, k).
  const auto sort_by = [&](std::size_t keys, const auto& key_of, const auto& source, auto& target) {
    std::vector<std::uint32_t> next(keys + 1);
    for (const gemmi::Miller& hkl : indices) ++next[key_of(hkl) + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    for (std::uint32_t i = 0; i < indices.size(); ++i) {
      const std::uint32_t position = source(i);
      target[next[key_of(indices[position])]++] = position;
    }
  };
  const std::size_t k_span = high[1] - low[1] + 1;
  std::vector<std::uint32_t> by_l(indices.size());
  sort_by(
      high[2] - low[2] + 1, [&](const gemmi::Miller& hkl) { return hkl[2] - low[2]; }, std::identity{}, by_l);
  sort_by((high[0] - low[0] + 1) * k_span,
          [&](const gemmi::Miller& hkl) { return (hkl[0] - low[0]) * k_span + hkl[1] - low[1]; },
          [&](std::uint32_t i) { return by_l[i]; }, order);
  return order;
}

GroupedData group_equivalents(const UnmergedData& data, const Setting& setting) {
  const gemmi::GroupOps operations = setting.group->operations();
  const gemmi::ReciprocalAsu asu(setting.group);
  const std::size_t count = data.observations.size();
  std::vector<gemmi::Miller> unique(count);
  std::vector<std::uint8_t> isym(count);
  parallel_chunks(count, chunk, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i)
      std::tie(unique[i], isym[i]) =
          asu.to_asu(setting.reindex.apply_to_hkl(data.observations[i].hkl), operations);
  });
  const std::vector<std::uint32_t> order = order_by_index(unique);

  GroupedData grouped{{cell_in_setting(data.cell, setting), setting.group,
                       reindexed(data.batches, setting.reindex), std::vector<Observation>(count)},
                      std::vector<Membership>(count)};
  for (std::uint32_t i = 0; i < count; ++i) {
    if (grouped.uniques.empty() || grouped.uniques.back().hkl != unique[order[i]])
      grouped.uniques.push_back({unique[order[i]], i});
    ++grouped.uniques.back().count;
  }
  for_each_unique(grouped.uniques.size(), [&](std::size_t u) {
    Unique& each = grouped.uniques[u];
    each.s2 = static_cast<float>(grouped.data.cell.calculate_1_d2(each.hkl));
    each.epsilon = operations.epsilon_factor_without_centering(each.hkl);
    each.centric = operations.is_reflection_centric(each.hkl);
    const auto is_plus = [&](std::uint32_t source) { return each.centric || isym[source] % 2 == 1; };
    each.plus_count = std::ranges::count_if(each.of(order), is_plus);
    std::array<std::uint32_t, 2> next{each.first + each.plus_count, each.first};
    for (const std::uint32_t source : each.of(order)) {
      const std::uint32_t place = next[is_plus(source)]++;
      Observation& observation = grouped.data.observations[place] = data.observations[source];
      observation.hkl = setting.reindex.apply_to_hkl(observation.hkl);
      grouped.members[place] = {source, isym[source]};
    }
  });
  return grouped;
}

GroupedData regroup(GroupedData grouped, const Setting& setting) {
  const gemmi::GroupOps before = grouped.data.group->operations(), after = setting.group->operations();
  const gemmi::ReciprocalAsu asu(setting.group);
  if (setting.reindex.rot != gemmi::Op::identity().rot || !before.has_same_rotations(after) ||
      !std::ranges::all_of(grouped.uniques, [&](const Unique& unique) { return asu.is_in(unique.hkl); }))
    return group_equivalents(grouped.data, setting);
  // The same rotations may be listed in another order.
  std::vector<std::uint8_t> new_isym{0};
  for (const gemmi::Op& operation : before.sym_ops)
    for (const int sign : {1, 2})
      new_isym.push_back(2 * (after.find_by_rotation(operation.rot) - after.sym_ops.data()) + sign);
  for (Membership& member : grouped.members) member.isym = new_isym[member.isym];
  grouped.data.group = setting.group;
  grouped.data.cell.set_cell_images_from_spacegroup(setting.group);
  return grouped;
}

}  // namespace harker
