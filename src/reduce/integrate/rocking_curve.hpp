#pragma once

#include <array>
#include <span>

#include "compute/portable.hpp"

namespace harker {

/// The rocking curve is a mixture of Gaussians with 1.7, 1 and 0.6 times its standard deviation.
inline constexpr int rocking_count = 3;

/// The part of a rocking curve that one frame records (Kabsch 2010, Acta Cryst. D66, 133).
struct RockingShare {
  /// Of each Gaussian, cut off at the edge of the foreground and scaled so that all frames add up to 1.
  std::array<float, rocking_count> shares{};
  /// Of the angle within this frame, in standard deviations from the centre.
  float mean = 0;
  float variance = 0;

  /// The share under a plain Gaussian.
  [[nodiscard]] HARKER_HOST_DEVICE float nominal() const { return shares[1]; }
};

/// Integrals from the centre up to some angle: of the Gaussians, then of 1, t and t^2 under the plain one.
using RockingIntegrals = std::array<float, rocking_count + 3>;
std::span<const RockingIntegrals> rocking_table();

/// For the frame from `frame` to `frame` + 1. `centre` and `sigma` are in frames.
HARKER_HOST_DEVICE RockingShare rocking_share(std::span<const RockingIntegrals> table, float centre,
                                              float sigma, int frame);

}  // namespace harker
