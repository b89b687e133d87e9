#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "compute/bulk.hpp"
#include "crystal/merged.hpp"
#include "crystal/unmerged.hpp"

namespace harker {

/// A unique reflection and the run of observations that measure it, Friedel mates included.
struct Unique {
  gemmi::Miller hkl{};
  std::uint32_t first = 0;
  std::uint32_t count = 0;
  std::uint32_t plus_count = 0;  ///< those of I(+) come first; all of a centric reflection count as such
  float s2 = 0;                  ///< 1 / d^2
  std::uint8_t epsilon = 1;      ///< without centring
  bool centric = false;

  /// Its part of an array that runs parallel to the observations.
  template <typename Array>
  [[nodiscard]] auto of(Array& array) const {
    return std::span(array).subspan(first, count);
  }
  /// The same, split into I(+) and I(-).
  template <typename Array>
  [[nodiscard]] auto halves_of(Array& array) const {
    return std::array{of(array).first(plus_count), of(array).subspan(plus_count)};
  }
};

/// Where an observation of GroupedData stands.
struct Membership {
  std::uint32_t source = 0;  ///< its position before grouping
  std::uint8_t isym = 1;     ///< as in MTZ: twice the number of its operator, less one if it measures I(+)
};

/// Observations in the order of their unique reflections, which are sorted and in CCP4's asymmetric unit.
struct GroupedData {
  UnmergedData data;
  Bulk<Membership> members;  ///< parallel to the observations
  std::vector<Unique> uniques;
};

/// Unique reflections in one task for a thread.
inline constexpr std::size_t uniques_per_task = 1024;

/// Calls `task(u)` for each u below `count`, in parallel.
template <typename Task>
void for_each_unique(std::size_t count, const Task& task) {
  parallel_chunks(count, uniques_per_task, [&](std::size_t begin, std::size_t end) {
    for (std::size_t u = begin; u < end; ++u) task(u);
  });
}

/// Reindexes the observations, with their cell and orientations, and brings equivalent ones together.
GroupedData group_equivalents(const UnmergedData& data, const Setting& setting);

/// The same for data that are grouped already; quick where only the screw axes change.
GroupedData regroup(GroupedData grouped, const Setting& setting);

/// Keeps the marked observations, and marks the unique reflections that kept any.
Marks keep_observations(GroupedData& grouped, const Marks& marks);

/// Keeps the marked batches and their observations.
void keep_batches(UnmergedData& data, const Marks& marks);

/// Turns the crystal's axes so that index h becomes reindex.apply_to_hkl(h).
void reindex_batch(Batch& batch, const gemmi::Op& reindex);

/// The greatest of an index's mates under the rotations and Friedel's law: one name for all of them.
gemmi::Miller greatest_mate(const gemmi::Miller& hkl, const std::vector<gemmi::Op>& rotations);

/// The positions of the indices in rising order; equal ones keep their order.
Bulk<std::uint32_t> order_by_index(std::span<const gemmi::Miller> indices);

}  // namespace harker
