#include <algorithm>
#include <complex>
#include <numbers>
#include <numeric>
#include <random>

#include "compute/device_fft.hpp"
#include "compute/scan.hpp"
#include "compute/team_kernels.hpp"
#include "support/devices.hpp"

namespace harker {
namespace {

DEVICE_TEST_SUITE(Compute);

std::vector<float> noise(std::size_t count) {
  std::mt19937 random(1);
  std::vector<float> values(count);
  for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
  return values;
}

TEST_P(Compute, AScanGivesTheRunningSumsAtAnyLength) {
  for (const std::size_t count : {1, 255, 4096, 4097, 70001}) {
    std::vector<std::uint32_t> values(count);
    std::ranges::generate(values, std::mt19937(count));
    const DeviceArray<std::uint32_t> on_device(*device, values);
    exclusive_scan(*device, on_device.span());
    std::exclusive_scan(values.begin(), values.end(), values.begin(), 0U);
    EXPECT_EQ(on_device.download(), values) << count;
  }
}

TEST_P(Compute, TeamsOfEverySizeShareScratchAndSumInTheHostsOrder) {
  constexpr int rows = 21;
  constexpr int length = 300;
  const std::vector<float> values = noise(rows * length);
  const std::vector<float> sums = testing::sum_mirrored_rows(*device, values, length);
  ASSERT_EQ(sums.size(), 3U * rows);
  for (std::size_t i = 0; i < sums.size(); ++i) {
    const float* row = &values[i % rows * length];
    double expected = 0;
    for (int j = 0; j < length; ++j) expected += j % 2 == 0 ? row[length - 1 - j] : 0;
    EXPECT_NEAR(sums[i], expected, 1e-4) << i;
  }
  EXPECT_EQ(sums, testing::sum_mirrored_rows(*Device::host_executor(), values, length));
}

TEST_P(Compute, ABatchOfTransformsAgreesWithDirectSummationAndComesBack) {
  constexpr std::array size{6, 4, 5};
  constexpr int points = 120;
  constexpr int halved = 80;
  const std::vector<float> values = noise(2 * points);
  const DeviceArray<float> real(*device, values);
  const DeviceArray<float> complex(*device, 2 * 2 * halved);
  DeviceFft(*device, DeviceFft::Kind::RealToComplex, size, 2)(real.data(), complex.data());
  const std::vector<float> coefficients = complex.download();
  std::complex<double> expected;
  for (int i = 0; i < points; ++i) {
    const int u = i % 6, v = i / 6 % 4, w = i / 24;
    expected += double{values[points + i]} *
                std::polar(1.0, -2 * std::numbers::pi * (u / 6.0 + 3 * v / 4.0 + 2 * w / 5.0));
  }
  const int at = 2 * (halved + 1 + 4 * (3 + 4 * 2));
  EXPECT_NEAR(coefficients[at], expected.real(), 1e-4);
  EXPECT_NEAR(coefficients[at + 1], expected.imag(), 1e-4);

  DeviceFft(*device, DeviceFft::Kind::ComplexToReal, size, 2)(complex.data(), real.data());
  const std::vector<float> back = real.download();
  for (std::size_t i = 0; i < back.size(); ++i) EXPECT_NEAR(back[i] / points, values[i], 1e-5);
}

TEST_P(Compute, RunningOutOfMemoryIsAnErrorThatLeavesTheDeviceUsable) {
  EXPECT_THROW(DeviceArray<char>(*device, std::size_t{1} << 50), DeviceError);
  const DeviceArray<std::uint32_t> values(*device, std::vector<std::uint32_t>{3, 4, 0});
  exclusive_scan(*device, values.span());
  EXPECT_EQ(values.download().back(), 7U);
}

}  // namespace
}  // namespace harker
