#pragma once

#include <cstdint>
#include <span>

#include "compute/device.hpp"

namespace harker {

/// Queues the replacement of each of these values on the device by the sum of those before it. Sums wrap
/// around. With one element to spare, the last one ends up as the total of the others.
void exclusive_scan(Device& device, std::span<std::uint32_t> values);

}  // namespace harker
