#pragma once

#include <gtest/gtest.h>

#include "compute/device.hpp"

namespace harker::testing {

/// A test that runs on the host executor, and again on a card, where it is skipped if there is none.
class DeviceTest : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    try {
      device = GetParam() == "card" ? Device::open_card() : Device::host_executor();
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
  }

  std::shared_ptr<Device> device;
};

}  // namespace harker::testing

// NOLINTBEGIN(bugprone-macro-parentheses)
/// Declares a suite for TEST_P. Its tests are named Device/<Suite>.<Test>/host and /card.
#define DEVICE_TEST_SUITE(Suite)                                             \
  using Suite = ::harker::testing::DeviceTest;                               \
  INSTANTIATE_TEST_SUITE_P(Device, Suite, ::testing::Values("host", "card"), \
                           [](const auto& choice) { return choice.param; })
// NOLINTEND(bugprone-macro-parentheses)
