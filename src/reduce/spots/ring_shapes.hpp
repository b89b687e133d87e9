#pragma once

#include <span>

#include "compute/portable.hpp"
#include "crystal/experiment.hpp"

namespace harker {

/// s is the distance from the origin of reciprocal space.
struct PowderRing {
  double first_s = 0;
  double last_s = 0;
  double resolution = 0;  ///< at the peak
  double strength = 0;    ///< the peak's excess over the smooth background, as a multiple of that
};

/// How powder rings lie on the detector. It owns nothing.
struct RingShapes {
  std::span<const PowderRing> rings;
  std::span<const float> excess;           ///< for each bin of s; zero between the rings
  std::span<const Matrix3> to_laboratory;  ///< for each panel
  double wavelength = 0;
  double bin_width = 0;

  /// Parallax is ignored: s only has to label the pixels of one ring alike.
  [[nodiscard]] HARKER_HOST_DEVICE double s_at(int panel, double x, double y) const;
  /// Fills `shape` with the rings' excess over a rectangle of a panel, row by row. False, and nothing is
  /// filled in, if no ring crosses it.
  HARKER_HOST_DEVICE bool shape_over(int panel, PixelPair corner, PixelPair size, float* shape) const;
};

}  // namespace harker
