#pragma once

#include <array>

#include "reduce/geometry/predict.hpp"
#include "reduce/integrate/box_kernels.hpp"
#include "reduce/integrate/rocking_curve.hpp"

namespace harker {

// A reflection's size and tilt in (fast, slow, frame) come from a few physical causes of blur, each carried
// to the frames by the geometry, as in EVAL15 (Schreurs, Xian and Kroon-Batenburg 2010, J. Appl. Cryst. 43,
// 70) but to second moments only. Its shape, in units of that size, is a mixture learnt in zones of
// resolution.

enum Blur {
  MosaicInPlane,  ///< the plane of scattering
  MosaicOutOfPlane,
  Strain,  ///< and bandwidth, which has the same effect
  DomainInPlane,
  DomainOutOfPlane,
  DomainRadial,
  DivergenceX,
  DivergenceY,
  SourceX,  ///< the size of the lit part of the crystal
  SourceY,
  SourceRising,
  SourceFalling,
  SourceZ,
  SensorDepth,
  SpindleJitter,
  BlurCount
};

/// Column i is how far one unit of blur i moves the reflection.
using BlurEffects = Eigen::Matrix<double, 3, BlurCount>;
HARKER_HOST_DEVICE BlurEffects blur_effects(const Optics& optics, const Passage& passage);

inline constexpr int zone_count = 5;
/// Shares of the products of the rocking curve's Gaussians (rows) with the spot's (columns).
using Mixture = Eigen::Matrix<float, rocking_count, width_count>;

struct ProfileModel {
  Eigen::Vector<double, BlurCount> variances;
  std::array<Mixture, zone_count> mixtures;

  /// Of a reflection's counts. On the detector it includes the width of a pixel; in angle, not that of a
  /// frame.
  [[nodiscard]] HARKER_HOST_DEVICE Matrix3 covariance(const BlurEffects& effects) const;
  /// Bounds the foreground of every reflection of a sweep.
  [[nodiscard]] EwaldThickness thickness(const Sweep& sweep) const;
};

/// What every reflection has before any blur: a pixel's width, and a trace in angle that keeps it invertible.
HARKER_HOST_DEVICE Matrix3 least_covariance();

}  // namespace harker
