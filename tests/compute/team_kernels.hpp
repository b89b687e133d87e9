#pragma once

#include "compute/device.hpp"

namespace harker::testing {

/// Mirrors each row in scratch memory and sums every other element, with teams of 8, then of 32, then of 128.
std::vector<float> sum_mirrored_rows(Device& device, std::span<const float> values, int length);

}  // namespace harker::testing
