#pragma once

#include <memory>

#include "compute/fft.hpp"
#include "solve/scattering/wave_list.hpp"

namespace harker {

class Device;
struct GridModel;

/// A ScattererGradient in plain numbers.
struct AtomSlopes {
  std::array<float, 3> position;
  float occupancy;
  std::array<float, 6> b;
};

/// The steps between blurred atoms and their waves that need a grid, which it keeps from call to call.
class CloudTransform {
 public:
  virtual ~CloudTransform() = default;

  /// At each index, the transform of the grid's values together with all their symmetry copies.
  virtual std::vector<Complex> calculate(const GridModel& model) = 0;
  /// The derivatives of 2 Re sum of conj(wave) times that, for each atom.
  virtual std::vector<AtomSlopes> gradient(const GridModel& model, std::span<const Complex> waves) = 0;
};

std::unique_ptr<CloudTransform> cloud_transform_on_cpu(const GridSize& size, WaveList waves);
std::unique_ptr<CloudTransform> cloud_transform_on(Device& device, const GridSize& size,
                                                   const WaveList& waves);

}  // namespace harker
