#include "compute/fft.hpp"

#include <gtest/gtest.h>

#include <random>

#include "base/units.hpp"

namespace harker {
namespace {

TEST(Fft, GoodSizesAreEvenSmoothMultiples) {
  EXPECT_EQ(good_fft_size(13.2), 16);
  EXPECT_EQ(good_fft_size(97), 100);
  EXPECT_EQ(good_fft_size(97, 3), 108);
}

TEST(Fft, APrunedTransformAgreesWithTheDefiningSum) {
  const GridSize size{20, 12, 10};
  FourierGrid grid(size);
  std::vector<std::uint8_t> used(12 * 10);
  std::mt19937 random(1);
  const std::array hkl{-3, 2, -4};
  std::complex<double> expected = 0;
  for (int w = 0; w < 10; ++w) {
    for (int v = 0; v < 12; ++v) {
      used[v + 12 * w] = w != 3 && random() % 2 == 0;
      for (int u = 0; u < 20; ++u) {
        grid.value(u, v, w) = std::normal_distribution<float>()(random);
        const double phase = 2 * pi * (hkl[0] * u / 20.0 + hkl[1] * v / 12.0 + hkl[2] * w / 10.0);
        if (used[v + 12 * w] != 0)
          expected += std::polar(1.0, phase) * static_cast<double>(grid.value(u, v, w));
      }
    }
  }
  grid.to_coefficients({{3, 2, 4}, used});
  EXPECT_LT(std::abs(grid.coefficient(hkl) - Complex(expected)), 1e-3);
}

TEST(Fft, AWaveBecomesACosine) {
  for (const std::array hkl : {std::array{2, -1, 3}, std::array{0, 1, -2}, std::array{-1, 0, 0}}) {
    FourierGrid grid({8, 6, 10});
    grid.add_wave(hkl, std::polar(1.5F, 0.7F));
    grid.to_values();
    EXPECT_NEAR(grid.value(3, 4, 7),
                3 * std::cos(0.7 - 2 * pi * (hkl[0] * 3 / 8.0 + hkl[1] * 4 / 6.0 + hkl[2] * 0.7)), 1e-5);
  }
}

TEST(Fft, SmallTransformsOfAnImpulseAreWaves) {
  const std::vector<float> line{0, 1, 0, 0, 0, 0};
  EXPECT_LT(std::abs(real_fft(line).at(2) - Complex(std::polar(1.0, -2 * pi * 2 / 6))), 1e-6);
  std::vector<Complex> plane(3 * 5);
  plane[1 * 5 + 2] = 1;
  complex_fft_2d(plane, 3, 5, +1);
  EXPECT_LT(std::abs(plane[2 * 5 + 1] - Complex(std::polar(1.0, 2 * pi * (2 / 3.0 + 2 / 5.0)))), 1e-6);
}

}  // namespace
}  // namespace harker
