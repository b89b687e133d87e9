#pragma once

#include <cstdint>
#include <span>

#include "compute/fft.hpp"
#include "solve/scattering/cloud.hpp"

namespace harker {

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
