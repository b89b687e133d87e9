#pragma once

#include "compute/device_fft.hpp"
#include "solve/scattering/mask_grid.hpp"

namespace harker {

/// A solvent mask and its transform at fixed indices, which stay in a device's memory from call to call.
class DeviceMask {
 public:
  /// A structure factor is the blocks' coefficient at its index times its factor, which may be zero.
  DeviceMask(Device& device, const MaskGrid& grid, std::span<const MaskGrid::Offset> stencil,
             std::span<const std::array<int, 3>> indices, std::span<const Complex> factors);

  std::vector<Complex> structure_factors(std::span<const Ball> balls);

 private:
  Device& device_;
  MaskGrid grid_;
  DeviceArray<MaskGrid::Offset> stencil_;
  DeviceArray<std::array<int, 3>> indices_;
  DeviceArray<Complex> factors_;
  DeviceArray<Complex> result_;
  DeviceArray<Ball> balls_;
  DeviceArray<MaskWord> bits_;    ///< what the atoms cover, and in the end the solvent
  DeviceArray<MaskWord> closed_;  ///< what atoms and islands cover
  DeviceArray<float> blocks_;
  DeviceArray<Complex> spectrum_;
  DeviceFft forward_;
};

}  // namespace harker
