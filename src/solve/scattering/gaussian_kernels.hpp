#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "compute/fft.hpp"

namespace harker {

inline constexpr int max_gaussians = 5;

/// Concentric Gaussians of one shape, on a periodic grid: the sum of height exp(-sharpness q), where q is the
/// quadratic form `metric` of the offset from the centre. Lengths are in grid steps.
struct Cloud {
  std::array<float, 3> centre{};  ///< inside the grid
  std::array<float, 6> metric{};  ///< uu, vv, ww, uv, uw, vw
  float max_q = 0;                ///< the cloud may be left out beyond this
  std::array<int, 3> first{};     ///< the box around max_q, not wrapped
  std::array<int, 3> last{};
  int terms = 0;
  std::array<float, max_gaussians> height{};
  std::array<float, max_gaussians> sharpness{};
};

/// Sums over a cloud of the grid's values times its Gaussians g, from which every derivative follows.
struct CloudMoments {
  float plain = 0;                ///< of g
  float sharp = 0;                ///< of sharpness g
  std::array<float, 3> first{};   ///< of sharpness g offset
  std::array<float, 6> second{};  ///< of sharpness^2 g offset offset, ordered like Cloud::metric
};

/// Where a cloud meets a plane of the grid.
struct CloudSlice {
  std::uint32_t cloud;
  int w;  ///< not wrapped
};

/// Adds slices, in their order, to plane `w`.
void spread_slices(std::span<const Cloud> clouds, std::span<const CloudSlice> slices, FourierGrid& grid,
                   int w);

CloudMoments gather_moments(const Cloud& cloud, const FourierGrid& grid);

}  // namespace harker
