#pragma once

namespace harker {

/// Of simd_lanes.hpp and team_lanes.hpp. Their loads and stores may run this far past the end of their work.
inline constexpr int most_lanes = 8;

}  // namespace harker
