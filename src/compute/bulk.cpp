#include "compute/bulk.hpp"

#include <sys/mman.h>

#include <array>
#include <bit>
#include <numeric>
#include <utility>

namespace harker {
namespace {

constexpr std::size_t page = 4096, huge_page = std::size_t{2} << 20;
constexpr int bucket_bits = 10;

/// Sorts by the `bits` above the lowest 32, which hold positions in rising order already.
void sort_bucket(std::span<std::uint64_t> entries, int bits, std::uint32_t* positions) {
  constexpr int digit_bits = 11;
  constexpr std::size_t digits = 1 << digit_bits, worth_counting = 128;
  std::vector<std::uint64_t> spare;
  if (entries.size() < worth_counting) {
    std::ranges::sort(entries);
  } else {
    spare.resize(entries.size());
    std::span<std::uint64_t> target = spare;
    for (int shift = 32; shift < 32 + bits; shift += digit_bits) {
      std::array<std::uint32_t, digits> next{};
      for (const std::uint64_t entry : entries) ++next[(entry >> shift) % digits];
      std::exclusive_scan(next.begin(), next.end(), next.begin(), 0U);
      for (const std::uint64_t entry : entries) target[next[(entry >> shift) % digits]++] = entry;
      std::swap(entries, target);
    }
  }
  for (const std::uint64_t entry : entries) *positions++ = static_cast<std::uint32_t>(entry);
}

}  // namespace

void advise_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (std::align(huge_page, huge_page, start, bytes) != nullptr)
    madvise(start, bytes / huge_page * huge_page, MADV_HUGEPAGE);
#endif
}

void touch_pages(void* start, std::size_t bytes) {
  if (bytes < huge_page) return;
  advise_huge_pages(start, bytes);
  parallel_chunks(bytes, huge_page, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; i += page) static_cast<volatile char*>(start)[i] = 0;
  });
}

std::vector<std::size_t> marked_before(const Marks& marks) {
  std::vector<std::size_t> before((marks.size() + bulk_chunk - 1) / bulk_chunk + 1);
  parallel_chunks(marks.size(), bulk_chunk, [&](std::size_t begin, std::size_t end) {
    before[begin / bulk_chunk + 1] = end - begin - std::count(marks.data() + begin, marks.data() + end, 0);
  });
  std::partial_sum(before.begin(), before.end(), before.begin());
  return before;
}

Bulk<std::uint32_t> stable_order(const Bulk<std::uint64_t>& keys) {
  // Keys are dealt into buckets by their highest bits, and then each bucket is sorted in the cache.
  constexpr std::size_t buckets = 1 << bucket_bits, most_chunks = 64;
  const std::size_t count = keys.size(), chunk = std::max(bulk_chunk, count / most_chunks + 1);
  const int low_bits =
      std::max(static_cast<int>(std::bit_width(extent_of(keys, std::identity{}).high)) - bucket_bits, 0);
  std::vector<std::array<std::uint32_t, buckets>> next((count + chunk - 1) / chunk);
  parallel_chunks(count, chunk, [&](std::size_t begin, std::size_t end) {
    std::array<std::uint32_t, buckets>& counts = next[begin / chunk];
    for (std::size_t i = begin; i < end; ++i) ++counts[keys[i] >> low_bits];
  });
  std::array<std::uint32_t, buckets + 1> starts{};
  for (std::size_t bucket = 0; bucket < buckets; ++bucket) {
    std::uint32_t filled = starts[bucket];
    for (auto& of_chunk : next) {
      const std::uint32_t size = std::exchange(of_chunk[bucket], filled);
      filled += size;
    }
    starts[bucket + 1] = filled;
  }
  Bulk<std::uint64_t> entries(count);
  parallel_chunks(count, chunk, [&](std::size_t begin, std::size_t end) {
    std::array<std::uint32_t, buckets>& places = next[begin / chunk];
    const std::uint64_t low_mask = (std::uint64_t{1} << low_bits) - 1;
    for (std::size_t i = begin; i < end; ++i)
      entries[places[keys[i] >> low_bits]++] = (keys[i] & low_mask) << 32 | i;
  });
  Bulk<std::uint32_t> order(count);
  parallel_for(buckets, [&](std::size_t bucket) {
    sort_bucket(std::span(entries).subspan(starts[bucket], starts[bucket + 1] - starts[bucket]), low_bits,
                order.data() + starts[bucket]);
  });
  return order;
}

}  // namespace harker
