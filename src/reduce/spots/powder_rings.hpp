#pragma once

#include <vector>

#include "reduce/spots/survey.hpp"

namespace harker {

/// Narrow rings in the background, from ice as a rule, as a function of the distance s from the origin of
/// reciprocal space. Their shape is measured once; their strength is fitted around each reflection.
class PowderRings {
 public:
  struct Ring {
    double first_s = 0;
    double last_s = 0;
    double resolution = 0;  ///< at the peak
    double strength = 0;    ///< the peak's excess over the smooth background, as a multiple of that
  };

  PowderRings() = default;
  PowderRings(const Survey& survey, const Sweep& sweep);

  [[nodiscard]] const std::vector<Ring>& rings() const { return rings_; }
  /// Fills `shape` with the rings' excess over a rectangle of a panel, row by row. False, and nothing is
  /// filled in, if no ring crosses it.
  bool shape_over(int panel, PixelPair corner, PixelPair size, std::vector<float>& shape) const;

 private:
  [[nodiscard]] double s_at(int panel, double x, double y) const;
  [[nodiscard]] std::vector<Vector2> radial_profile(const Survey& survey, const Sweep& sweep) const;

  std::vector<Matrix3> to_laboratory_;  ///< for each panel
  double wavelength_ = 0;
  double bin_width_ = 0;
  std::vector<float> excess_;  ///< for each bin; zero between the rings
  std::vector<Ring> rings_;
};

}  // namespace harker
