#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "crystal/experiment.hpp"
#include "simulate/intensities.hpp"
#include "simulate/recipe.hpp"

namespace harker {

/// A square detector just large enough to keep the cell's spots apart out to the recipe's resolution.
Sweep plan_sweep(const gemmi::UnitCell& cell, const Recipe& recipe);

/// A sweep traced photon by photon: each has its own mosaic block, place in the crystal and depth in the
/// sensor. It has a background, a beam stop with an arm, and a smoothly varying scale.
class SimulatedSweep {
 public:
  SimulatedSweep(const gemmi::UnitCell& cell, std::span<const TrueIntensity> reflections,
                 const Recipe& recipe);

  /// At the start of the sweep.
  [[nodiscard]] const Lattice& truth() const { return truth_; }
  /// What a perfect integration would give for an intensity of 1 at this frame coordinate.
  [[nodiscard]] double scale_at(double frame) const;
  /// Any thread may ask for any frame, and gets the same pixels each time.
  [[nodiscard]] std::vector<std::int32_t> frame(int index) const;
  /// The pixel of each photon that the crystal sent to a frame.
  [[nodiscard]] const std::vector<std::uint32_t>& diffracted_photons(int index) const {
    return photons_[index];
  }

 private:
  struct Photon {
    int frame = 0;
    std::uint32_t pixel = 0;
  };

  void light_detector();
  [[nodiscard]] std::vector<Photon> trace(std::span<const TrueIntensity> reflections,
                                          std::size_t stream) const;

  Recipe recipe_;
  Lattice truth_;
  double scale_ = 1;
  std::vector<float> background_;                    ///< for each pixel; zero in shadow
  std::vector<std::vector<std::uint32_t>> photons_;  ///< for each frame, the pixels that were hit
};

}  // namespace harker
