#pragma once

#include <span>

#include "base/units.hpp"
#include "crystal/algebra.hpp"

namespace harker {

/// No instrument has a longer chain of axes, so one that goes on is a circle.
inline constexpr std::size_t longest_chain = 64;

/// A rotation or translation stage at its first frame's setting. NeXus and imgCIF describe them alike.
struct AxisSetting {
  bool rotates = false;
  Vector3 direction = Vector3::Zero();
  Vector3 offset_mm = Vector3::Zero();
  double value = 0;  ///< degrees or mm
};

/// Where a chain of stages, each carried by the next, takes a point.
inline Eigen::Isometry3d compose(std::span<const AxisSetting> chain) {
  Eigen::Isometry3d total = Eigen::Isometry3d::Identity();
  for (const AxisSetting& axis : chain) {
    if (axis.rotates) total.prerotate(rotation_about(axis.direction, radians(axis.value)));
    total.pretranslate(axis.offset_mm + (axis.rotates ? 0 : axis.value) * axis.direction);
  }
  return total;
}

/// The direction of a goniometer's moving axis, and how all the others turn the crystal.
inline std::pair<Vector3, Matrix3> scan_axis_and_mount(std::span<const AxisSetting> chain,
                                                       std::size_t moving) {
  const Matrix3 outer = compose(chain.subspan(moving + 1)).linear();
  return {outer * chain[moving].direction, outer * compose(chain.first(moving)).linear()};
}

}  // namespace harker
