#pragma once

#include <span>

#include "solve/place/likelihood.hpp"

// Puts the values of a search in the terms of device_kernels.hpp. The problem must have a device.

namespace harker::place {

/// Keeps a known part on the device.
class DeviceScene {
 public:
  DeviceScene(const Problem& problem, const Prediction& known);

  [[nodiscard]] const Scene& operator*() const { return scene_; }

 private:
  DeviceArray<float> known_;
  Scene scene_;
};

/// `each` consecutive copies make one trial.
Trials trials_of(const Problem& problem, const Symmetry& symmetry, std::span<const Copy> copies,
                 std::size_t each);

}  // namespace harker::place
