#pragma once

#include <span>

#include "crystal/device_frames.hpp"
#include "reduce/spots/threshold.hpp"

namespace harker {

/// threshold_band for every band of the batch's whole frames, whose lists are appended to. `background` is in
/// the device's memory.
void threshold_batch(Device& device, const FrameBatch& frames, float pedestal,
                     std::span<std::vector<StrongPixel>> strong, std::int32_t* background);

}  // namespace harker
