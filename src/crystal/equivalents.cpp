#include "crystal/equivalents.hpp"

#include <algorithm>

namespace harker {
namespace {

struct IndexBox {
  std::array<Extent<int>, 3> axes;

  IndexBox& operator+=(const IndexBox& other) {
    for (int axis = 0; axis < 3; ++axis) axes[axis] += other.axes[axis];
    return *this;
  }
  /// Rises with the index.
  [[nodiscard]] std::uint64_t key(const gemmi::Miller& hkl) const {
    std::uint64_t place = 0;
    for (int axis = 0; axis < 3; ++axis)
      place = place * (axes[axis].high - axes[axis].low + 1) + (hkl[axis] - axes[axis].low);
    return place;
  }
};

/// An index in the asymmetric unit and its ISYM, in eight bytes.
class Address {
 public:
  Address() = default;
  Address(const gemmi::Miller& hkl, int isym)
      : hkl_{static_cast<std::int16_t>(hkl[0]), static_cast<std::int16_t>(hkl[1]),
             static_cast<std::int16_t>(hkl[2])},
        isym_(static_cast<std::uint8_t>(isym)) {}
  [[nodiscard]] gemmi::Miller hkl() const { return {hkl_[0], hkl_[1], hkl_[2]}; }
  [[nodiscard]] std::uint8_t isym() const { return isym_; }

 private:
  std::array<std::int16_t, 3> hkl_{};
  std::uint8_t isym_ = 0;
};

template <typename IndexOf>
Bulk<std::uint32_t> order_of(std::size_t count, const IndexOf& index_of) {
  const IndexBox box = parallel_sum(count, bulk_chunk, IndexBox{}, [&](IndexBox& sum, std::size_t i) {
    const gemmi::Miller hkl = index_of(i);
    for (int axis = 0; axis < 3; ++axis) sum.axes[axis].add(hkl[axis]);
  });
  Bulk<std::uint64_t> keys(count);
  for_each_index(count, [&](std::size_t i) { keys[i] = box.key(index_of(i)); });
  return stable_order(keys);
}

/// Where each observation belongs, in the order of the unique reflections.
struct Sorted {
  Bulk<std::uint32_t> sources;
  Bulk<Address> addresses;
};

Sorted sort_observations(const UnmergedData& data, const Setting& setting) {
  const gemmi::GroupOps operations = setting.group->operations();
  const gemmi::ReciprocalAsu asu(setting.group);
  const std::size_t count = data.observations.size();
  Bulk<Address> addresses(count);
  for_each_index(count, [&](std::size_t i) {
    const auto [hkl, isym] = asu.to_asu(setting.reindex.apply_to_hkl(data.observations[i].hkl), operations);
    addresses[i] = {hkl, isym};
  });
  Sorted sorted{order_of(count, [&](std::size_t i) { return addresses[i].hkl(); }), Bulk<Address>(count)};
  for_each_index(count, [&](std::size_t i) { sorted.addresses[i] = addresses[sorted.sources[i]]; });
  return sorted;
}

/// Their plus_count is left at 0.
std::vector<Unique> uniques_of(const Bulk<Address>& addresses, const UnmergedData& data) {
  const gemmi::GroupOps operations = data.group->operations();
  return parallel_collect<Unique>(addresses.size(), [&](std::vector<Unique>& uniques, std::size_t first) {
    const gemmi::Miller hkl = addresses[first].hkl();
    if (first > 0 && addresses[first - 1].hkl() == hkl) return;
    std::uint32_t count = 1;
    while (first + count < addresses.size() && addresses[first + count].hkl() == hkl) ++count;
    uniques.push_back({hkl, static_cast<std::uint32_t>(first), count, 0,
                       static_cast<float>(data.cell.calculate_1_d2(hkl)),
                       static_cast<std::uint8_t>(operations.epsilon_factor_without_centering(hkl)),
                       operations.is_reflection_centric(hkl)});
  });
}

}  // namespace

void reindex_batch(Batch& batch, const gemmi::Op& reindex) {
  if (batch.geometry)
    batch.geometry->reciprocal_basis *= to_eigen(gemmi::rot_as_mat33(reindex).inverse()).transpose();
}

gemmi::Miller greatest_mate(const gemmi::Miller& hkl, const std::vector<gemmi::Op>& rotations) {
  gemmi::Miller greatest = hkl;
  for (const gemmi::Op& rotation : rotations) {
    const gemmi::Miller mate = rotation.apply_to_hkl(hkl);
    greatest = std::max({greatest, mate, gemmi::Miller{-mate[0], -mate[1], -mate[2]}});
  }
  return greatest;
}

Bulk<std::uint32_t> order_by_index(std::span<const gemmi::Miller> indices) {
  return order_of(indices.size(), [&](std::size_t i) { return indices[i]; });
}

GroupedData group_equivalents(const UnmergedData& data, const Setting& setting) {
  constexpr std::size_t look_ahead = 24;  // observations are fetched from all over memory
  const std::size_t count = data.observations.size();
  GroupedData grouped{{cell_in_setting(data.cell, setting), setting.group, data.batches},
                      Bulk<Membership>(count)};
  for (Batch& batch : grouped.data.batches) reindex_batch(batch, setting.reindex);
  Sorted sorted;
  parallel_for(2, [&](std::size_t task) {
    if (task == 0) {
      grouped.data.observations = large_vector<Observation>(count);
    } else {
      sorted = sort_observations(data, setting);
      grouped.uniques = uniques_of(sorted.addresses, grouped.data);
    }
  });
  for_each_unique(grouped.uniques.size(), [&](std::size_t u) {
    Unique& unique = grouped.uniques[u];
    const auto is_plus = [&](const Address& address) { return unique.centric || address.isym() % 2 == 1; };
    unique.plus_count = std::ranges::count_if(unique.of(sorted.addresses), is_plus);
    std::array<std::uint32_t, 2> next{unique.first + unique.plus_count, unique.first};
    for (std::size_t i = unique.first; i < unique.first + unique.count; ++i) {
      const Observation& coming = data.observations[sorted.sources[std::min(i + look_ahead, count - 1)]];
      __builtin_prefetch(&coming.hkl);
      __builtin_prefetch(&coming.lp);
      const std::uint32_t source = sorted.sources[i], place = next[is_plus(sorted.addresses[i])]++;
      grouped.data.observations[place] = data.observations[source];
      grouped.data.observations[place].hkl = setting.reindex.apply_to_hkl(data.observations[source].hkl);
      grouped.members[place] = {source, sorted.addresses[i].isym()};
    }
  });
  return grouped;
}

Marks keep_observations(GroupedData& grouped, const Marks& marks) {
  const Marks left = marks_where(grouped.uniques.size(), [&](std::size_t u) {
    Unique& unique = grouped.uniques[u];
    const auto [plus, minus] = unique.halves_of(marks);
    unique.plus_count -= std::ranges::count(plus, 0);
    unique.count = unique.plus_count + minus.size() - std::ranges::count(minus, 0);
    return unique.count > 0;
  });
  keep_marked(grouped.uniques, left);
  keep_marked(grouped.data.observations, marks);
  keep_marked(grouped.members, marks);
  std::uint32_t first = 0;
  for (Unique& unique : grouped.uniques) {
    unique.first = first;
    first += unique.count;
  }
  return left;
}

void keep_batches(UnmergedData& data, const Marks& marks) {
  if (std::ranges::count(marks, 0) == 0) return;
  std::vector<int> new_index(marks.size());
  for (std::size_t b = 1; b < marks.size(); ++b) new_index[b] = new_index[b - 1] + (marks[b - 1] != 0);
  std::vector<Observation>& observations = data.observations;
  parallel_erase_if(observations, [&](const Observation& each) { return !marks[each.batch]; });
  for_each_index(observations.size(),
                 [&](std::size_t i) { observations[i].batch = new_index[observations[i].batch]; });
  keep_marked(data.batches, marks);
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
  if (!std::ranges::is_sorted(new_isym))
    for_each_index(grouped.members.size(),
                   [&](std::size_t i) { grouped.members[i].isym = new_isym[grouped.members[i].isym]; });
  grouped.data.group = setting.group;
  grouped.data.cell.set_cell_images_from_spacegroup(setting.group);
  return grouped;
}

}  // namespace harker
