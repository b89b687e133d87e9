#include "reduce/geometry/optics.hpp"

#include <algorithm>
#include <cmath>

#include "base/units.hpp"

namespace harker {

HARKER_HOST_DEVICE double PanelMaps::outside_px(const Vector2& pixel) const {
  const double fast = pixel.x() - panel.first_px[0];
  const double slow = pixel.y() - panel.first_px[1];
  return std::max(std::max(-fast, -slow), std::max(fast - panel.size_px[0], slow - panel.size_px[1]));
}

/// The mean path of the photons that are absorbed: an exponential, cut off at the back of the sensor.
HARKER_HOST_DEVICE Vector2 Optics::parallax(const Vector3& ray, const PanelMaps& maps) const {
  if (thickness_mm_ == 0) return Vector2::Zero();
  const Vector3 direction = ray / beam_.z();
  const double through = thickness_mm_ / direction.dot(maps.normal);
  const double path = 1 / attenuation_per_mm_ - through / (std::exp(attenuation_per_mm_ * through) - 1);
  return path * maps.in_plane * direction;
}

HARKER_HOST_DEVICE std::optional<Passage> Optics::passage(const Vector3& point, Side side,
                                                          double near_frame) const {
  // The point is on the sphere where a cos(angle) + b sin(angle) = c.
  const Vector3 along = point.dot(axis_) * axis_;
  const Vector3 across = point - along;
  const Vector3 turned = axis_.cross(point);
  const double a = across.dot(beam_);
  const double b = turned.dot(beam_);
  const double c = -point.squaredNorm() / 2 - along.dot(beam_);
  const double norm = a * a + b * b;
  if (!(norm > c * c)) return {};
  const double root = static_cast<int>(side) * std::sqrt(norm - c * c);

  Passage passage{
      .cos_angle = (a * c - b * root) / norm, .sin_angle = (b * c + a * root) / norm, .panel = -1};
  passage.point = along + passage.cos_angle * across + passage.sin_angle * turned;
  passage.ray = beam_ + passage.point;
  const double turn = std::atan2(passage.sin_angle, passage.cos_angle) - start_ - near_frame * step_;
  passage.centre.z() = near_frame + (turn - 2 * pi * std::rint(turn / (2 * pi))) / step_;

  double least_outside = INFINITY;
  for (int i = 0; i < std::ssize(panels) && !passage.on_panel; ++i) {
    const Vector3 homogeneous = panels[i].to_pixel * passage.ray;
    if (homogeneous.z() <= 0) continue;
    const Vector2 pixel = (homogeneous.head<2>() / homogeneous.z()) + parallax(passage.ray, panels[i]);
    const double outside = panels[i].outside_px(pixel);
    if (outside >= least_outside) continue;
    least_outside = outside;
    passage.centre.head<2>() = pixel;
    passage.panel = i;
    passage.on_panel = outside < 0;
  }
  if (passage.panel < 0) return {};
  return passage;
}

HARKER_HOST_DEVICE Response Optics::response(const Passage& passage) const {
  const PanelMaps& maps = panels[passage.panel];
  const Vector3 homogeneous = maps.to_pixel * passage.ray;
  Response response;
  response.by_source.topRows<2>() =
      maps.to_pixel.topRows<2>() - (homogeneous.head<2>() / homogeneous.z()) * maps.to_pixel.row(2);
  response.by_source.row(2).setZero();
  response.by_depth << maps.in_plane * passage.ray / beam_.z(), 0;
  // A change that takes the point off the sphere is made good by a little more rotation.
  const Matrix3 by_ray = response.by_source / homogeneous.z();
  const Vector3 by_distance =
      (by_ray * axis_.cross(passage.point) + Vector3::UnitZ() / step_) / -rate(passage.ray);
  response.by_point = by_ray + by_distance * passage.ray.transpose();
  response.by_beam = by_ray + by_distance * passage.point.transpose();
  return response;
}

HARKER_HOST_DEVICE double Optics::polarisation(const Vector3& ray) const {
  return 1 - std::lerp(square(ray.y()), square(ray.x()), horizontal_polarisation_) / beam_.squaredNorm();
}

HARKER_HOST_DEVICE double Optics::efficiency(const Vector3& ray, int panel) const {
  if (thickness_mm_ == 0) return 1;
  return 1 - std::exp(-attenuation_per_mm_ * thickness_mm_ * beam_.z() / ray.dot(panels[panel].normal));
}

}  // namespace harker
