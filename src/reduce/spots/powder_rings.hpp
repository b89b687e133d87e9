#pragma once

#include <vector>

#include "reduce/spots/ring_shapes.hpp"
#include "reduce/spots/survey.hpp"

namespace harker {

/// Narrow rings in the background, from ice as a rule, as a function of the distance s from the origin of
/// reciprocal space. Their shape is measured once; their strength is fitted around each reflection.
class PowderRings {
 public:
  PowderRings() = default;
  PowderRings(const Survey& survey, const Sweep& sweep);

  [[nodiscard]] const std::vector<PowderRing>& rings() const { return rings_; }
  [[nodiscard]] RingShapes shapes() const {
    return {rings_, excess_, to_laboratory_, wavelength_, bin_width_};
  }

 private:
  [[nodiscard]] std::vector<Vector2> radial_profile(const Survey& survey, const Sweep& sweep) const;

  std::vector<Matrix3> to_laboratory_;  ///< for each panel
  double wavelength_ = 0;
  double bin_width_ = 0;
  std::vector<float> excess_;  ///< for each bin; zero between the rings
  std::vector<PowderRing> rings_;
};

}  // namespace harker
