#pragma once

#include <Eigen/Core>

namespace harker {

/// The rocking curve is a mixture of Gaussians with 1.7, 1 and 0.6 times its standard deviation.
inline constexpr int rocking_count = 3;

/// The part of a rocking curve that one frame records (Kabsch 2010, Acta Cryst. D66, 133).
struct RockingShare {
  /// Of each Gaussian, cut off at the edge of the foreground and scaled so that all frames add up to 1.
  Eigen::Vector3f shares;
  /// Of the angle within this frame, in standard deviations from the centre.
  float mean = 0;
  float variance = 0;

  /// The share under a plain Gaussian.
  [[nodiscard]] float nominal() const { return shares[1]; }
};

/// For the frame from `frame` to `frame` + 1. `centre` and `sigma` are in frames.
RockingShare rocking_share(float centre, float sigma, int frame);

}  // namespace harker
