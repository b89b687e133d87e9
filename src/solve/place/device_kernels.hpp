#pragma once

#include <functional>
#include <span>
#include <vector>

#include "compute/device.hpp"
#include "solve/place/spherical.hpp"
#include "solve/place/translation_terms.hpp"

// The heavy sums of molecular replacement on a device. Pointers in a Scene and a HalfGrid are the device's;
// spans and vectors are the host's. Each function waits for its result.

namespace harker::place {

/// A range of reflections; see Reflections.
struct Scene {
  Points points;
  Observed observed;
  const float* s2;
  const float* scale;
  const float* solvent;
  const float* known;  ///< the three arrays of a Prediction, one after the other; null for none
};

/// One symmetry mate of one copy.
struct Scattering {
  HalfGrid grid;
  Linear to_grid;
  Shift shift;
  float strength;  ///< sigma-A is strength * solvent * exp(-decay * s2)
  float decay;
};

/// Trials of as many copies each, with all mates of each copy in a row.
struct Trials {
  std::vector<Scattering> scatterings;
  int mates = 1;
  int copies = 1;

  [[nodiscard]] std::size_t size() const { return scatterings.size() / (std::size_t{1} * mates * copies); }
};

namespace device {

/// The three arrays of the Prediction of one trial.
std::vector<float> predict(Device& device, const Scene& scene, const Trials& trial);

/// The gain of each trial together with the known part.
std::vector<double> gains(Device& device, const Scene& scene, const Trials& trials);

/// Likewise for trials of one copy whose position is unknown; see rotation_gains.
std::vector<double> rotation_gains(Device& device, const Scene& scene, const Trials& trials);

/// One scattering's part in the derivatives of a gain.
struct ScatteringSlopes {
  LookUpGradient pose;
  float by_log_sigma;
  float by_minus_decay;
};

struct Slopes {
  double gain = 0;
  std::vector<ScatteringSlopes> of;
};

Slopes slopes(Device& device, const Scene& scene, const Trials& trial);

/// The two sides of a rotation function.
struct RotationInput {
  SphereGrid sphere;
  EulerGrid euler;
  std::vector<Linear> to_s;        ///< for each symmetry mate
  std::span<const float> weights;  ///< of the first reflections
  HalfGrid transform;
  Linear to_grid;
};

/// The values of a RotationMap.
std::vector<float> rotation_function(Device& device, Points reflections, const RotationInput& input);

/// Receives the high peaks, in any order, of consecutive orientations from `first` on.
using PeakReceiver = std::function<void(std::size_t first, std::vector<std::vector<Peak>> peaks)>;

/// Evaluates the function for each trial of one copy. The device works on a batch while `receive` has the one
/// before.
void translation_peaks(Device& device, Points reflections, const TranslationTerms& function,
                       const Trials& orientations, const PeakReceiver& receive);

}  // namespace device
}  // namespace harker::place
