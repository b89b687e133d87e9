#pragma once

#include <Eigen/Core>
#include <vector>

#include "solve/scattering/amplitudes.hpp"

namespace harker::place {

/// Predicts intensities without a model, from those of the working reflections around them and of their twin
/// mates, by the best linear rule. Such ties come from a large solvent region, a pseudo-translation, parallel
/// helices or twinning, and refinement teaches them to a wrong model too.
class NeighbourRule {
 public:
  /// Fits the rule to the working set. `data` must outlive it.
  explicit NeighbourRule(const Amplitudes& data);

  /// The E^2 to expect of reflection `i`, given every reflection's E^2 - 1. It may be negative.
  [[nodiscard]] float expected(std::size_t i, const Eigen::ArrayXf& excess) const;

  /// That of the observations, shrunk by their errors.
  [[nodiscard]] const Eigen::ArrayXf& observed_excess() const { return excess_; }

 private:
  [[nodiscard]] int slot_of(const gemmi::Miller& hkl) const;
  /// The sum over both neighbours at each step, and then each twin mate.
  [[nodiscard]] Eigen::VectorXf around(std::size_t i, const Eigen::ArrayXf& excess) const;

  const Amplitudes& data_;
  Eigen::ArrayXf excess_;
  std::vector<gemmi::Miller> steps_;
  std::vector<gemmi::Op> twin_laws_;
  Eigen::Array3i reach_ = Eigen::Array3i::Zero();
  std::vector<int> working_;  ///< for each index within reach, its working reflection or -1
  Eigen::VectorXf weights_;
};

}  // namespace harker::place
