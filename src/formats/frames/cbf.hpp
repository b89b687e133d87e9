#pragma once

#include <span>
#include <string>

#include "crystal/experiment.hpp"

namespace harker {

/// Frame `index` of a sweep on a flat silicon detector, as a miniCBF file.
std::string format_mini_cbf(const Sweep& sweep, int index, std::span<const std::int32_t> pixels);

}  // namespace harker
