#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

namespace harker::testing {

/// Runs `test` once for each instruction set that was compiled and that this machine has.
template <typename Test>
void for_each_simd_target(const Test& test) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    test();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace harker::testing
