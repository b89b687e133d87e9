#include "compute/bulk.hpp"

#include <gtest/gtest.h>

#include <numeric>

#include "base/hash.hpp"

namespace harker {
namespace {

TEST(Bulk, StableOrderIsThatOfTheStandardLibrary) {
  for (const std::size_t count : {0, 1, 777, 300000}) {
    for (const int bits : {1, 9, 22, 42}) {
      Bulk<std::uint64_t> keys(count);
      for (std::size_t i = 0; i < count; ++i) keys[i] = scramble(i / 2) >> (64 - bits);
      std::vector<std::uint32_t> wanted(count);
      std::iota(wanted.begin(), wanted.end(), 0);
      std::ranges::stable_sort(wanted, {}, [&](std::uint32_t i) { return keys[i]; });
      ASSERT_TRUE(std::ranges::equal(stable_order(keys), wanted)) << count << ' ' << bits;
    }
  }
}

TEST(Bulk, ErasingAndCollectingKeepTheOrder) {
  for (const double share : {0.0, 0.001, 0.5, 0.999, 1.0}) {
    std::vector<int> all(5 * bulk_chunk + 3);
    std::iota(all.begin(), all.end(), 0);
    const auto unwanted = [&](int value) { return hashed_fraction(value) < share; };
    std::vector<int> wanted = all;
    std::erase_if(wanted, unwanted);
    EXPECT_EQ(parallel_collect<int>(all.size(),
                                    [&](std::vector<int>& found, std::size_t i) {
                                      if (!unwanted(all[i])) found.push_back(all[i]);
                                    }),
              wanted);
    parallel_erase_if(all, unwanted);
    EXPECT_EQ(all, wanted);
  }
}

}  // namespace
}  // namespace harker
