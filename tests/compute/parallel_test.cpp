#include "compute/parallel.hpp"

#include <gtest/gtest.h>

namespace harker {
namespace {

TEST(Parallel, SumHasTheSameBitsAtAnyThreadCount) {
  const auto harmonic_sum = [](int threads) {
    float total = 0;
    with_threads(threads, [&] {
      total =
          parallel_sum(1'000'000, 1000, 0.0F, [](float& sum, std::size_t i) { sum += 1.0F / (i + 1.0F); });
    });
    return total;
  };
  EXPECT_NEAR(harmonic_sum(1), 14.3927, 1e-3);
  EXPECT_EQ(harmonic_sum(1), harmonic_sum(2));
}

}  // namespace
}  // namespace harker
