#pragma once

#include <optional>
#include <span>

#include "compute/portable.hpp"
#include "crystal/experiment.hpp"

namespace harker {

/// A reciprocal lattice point at the moment when it meets the Ewald sphere.
struct Passage {
  Vector3 centre;  ///< fast pixel, slow pixel, frame; parallax included
  Vector3 point;   ///< in the laboratory, 1/A
  Vector3 ray;     ///< the diffracted wave vector
  double cos_angle = 1;
  double sin_angle = 0;
  int panel = 0;
  bool on_panel = false;  ///< otherwise `centre` lies in the plane of the nearest panel
};

/// How a passage's centre moves, to first order, with what produced it. Vectors are in the laboratory frame.
struct Response {
  Matrix3 by_point;   ///< the reciprocal lattice point
  Matrix3 by_beam;    ///< the incident wave vector
  Matrix3 by_source;  ///< the place where the ray starts, mm
  Vector3 by_depth;   ///< the path in the sensor before absorption, mm
};

/// Which of its two crossings of the sphere in one turn a point makes.
enum class Side : signed char { Leaving = -1, Entering = 1 };

struct PanelMaps {
  Panel panel;
  Matrix3 to_laboratory;
  Matrix3 to_pixel;                      ///< ray to homogeneous pixel coordinates
  Eigen::Matrix<double, 2, 3> in_plane;  ///< a step in mm to the step in pixels beneath it
  Vector3 normal;
  [[nodiscard]] HARKER_HOST_DEVICE double outside_px(const Vector2& pixel) const;
};

/// From reciprocal space to the frames of one sweep (Kabsch 2010, Acta Cryst. D66, 133). It does not own its
/// panels, so that a copy can serve on a card; a Diffractometer does.
class Optics {
 public:
  std::span<const PanelMaps> panels;

  /// The passage nearest to `near_frame` of a point given at spindle angle zero. Nothing if the point never
  /// diffracts or its ray runs away from the detector.
  [[nodiscard]] HARKER_HOST_DEVICE std::optional<Passage> passage(const Vector3& point, Side side,
                                                                  double near_frame) const;
  [[nodiscard]] HARKER_HOST_DEVICE Response response(const Passage& passage) const;

  /// Speed through the sphere as a share of the greatest that a point of this resolution can have.
  [[nodiscard]] HARKER_HOST_DEVICE double zeta(const Vector3& ray) const {
    return rate(ray) / (beam_.z() * ray.head<2>().norm());
  }
  [[nodiscard]] HARKER_HOST_DEVICE double lorentz(const Vector3& ray) const {
    return beam_.squaredNorm() / std::abs(rate(ray));
  }
  [[nodiscard]] HARKER_HOST_DEVICE double polarisation(const Vector3& ray) const;
  /// Share of a ray's photons that the sensor absorbs.
  [[nodiscard]] HARKER_HOST_DEVICE double efficiency(const Vector3& ray, int panel) const;
  [[nodiscard]] HARKER_HOST_DEVICE const Vector3& beam() const { return beam_; }

 protected:
  /// Half the growth of |ray|^2 with the spindle angle.
  [[nodiscard]] HARKER_HOST_DEVICE double rate(const Vector3& ray) const {
    return beam_.dot(axis_.cross(ray));
  }
  [[nodiscard]] HARKER_HOST_DEVICE Vector2 parallax(const Vector3& ray, const PanelMaps& maps) const;

  Vector3 beam_;
  Vector3 axis_;
  double start_ = 0;
  double step_ = 0;
  double thickness_mm_ = 0;
  double attenuation_per_mm_ = 0;
  double horizontal_polarisation_ = 0;
};

}  // namespace harker
