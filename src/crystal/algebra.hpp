#pragma once

#include <Eigen/Core>
#include <Eigen/Geometry>
#include <gemmi/math.hpp>

namespace harker {

using Vector2 = Eigen::Vector2d;
using Vector3 = Eigen::Vector3d;
using Matrix3 = Eigen::Matrix3d;

/// Right-handed rotation about a unit vector.
inline Matrix3 rotation_about(const Vector3& axis, double angle) {
  return Eigen::AngleAxisd(angle, axis).toRotationMatrix();
}

/// Right-handed rotation about `turn`, by its length.
inline Matrix3 rotation_by(const Vector3& turn) { return rotation_about(turn.normalized(), turn.norm()); }

inline Vector3 to_eigen(const gemmi::Vec3& v) { return {v.x, v.y, v.z}; }
inline Matrix3 to_eigen(const gemmi::Mat33& m) { return Eigen::Map<const Matrix3>(&m.a[0][0]).transpose(); }
inline gemmi::Vec3 to_gemmi_vector(const Vector3& v) { return {v.x(), v.y(), v.z()}; }
inline gemmi::Mat33 to_gemmi_matrix(const Matrix3& m) {
  return {m(0, 0), m(0, 1), m(0, 2), m(1, 0), m(1, 1), m(1, 2), m(2, 0), m(2, 1), m(2, 2)};
}

}  // namespace harker
