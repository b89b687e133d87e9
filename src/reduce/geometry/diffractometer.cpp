#include "reduce/geometry/diffractometer.hpp"

#include <algorithm>

namespace harker {

Diffractometer::Diffractometer(const Sweep& sweep) {
  beam_ = {0, 0, 1 / sweep.wavelength};
  axis_ = sweep.axis;
  start_ = sweep.start;
  step_ = sweep.step;
  thickness_mm_ = sweep.detector.thickness_mm;
  attenuation_per_mm_ = sweep.detector.attenuation_per_mm;
  horizontal_polarisation_ = sweep.horizontal_polarisation;
  std::vector<PanelMaps> maps;
  for (const Panel& panel : sweep.detector.panels) {
    Matrix3 axes;
    axes << panel.fast, panel.slow, panel.normal();
    const Matrix3 to_laboratory = panel.pixel_to_laboratory();
    maps.push_back(
        {panel, to_laboratory, to_laboratory.inverse(), axes.inverse().topRows<2>(), panel.normal()});
  }
  panel_maps_ = std::make_shared<const std::vector<PanelMaps>>(std::move(maps));
  panels = *panel_maps_;
}

Vector3 Diffractometer::ray_to(const Vector2& pixel) const {
  const PanelMaps& maps =
      *std::ranges::min_element(panels, {}, [&](const PanelMaps& each) { return each.outside_px(pixel); });
  const auto towards = [&](const Vector2& at) -> Vector3 {
    return (maps.to_laboratory * at.homogeneous()).normalized() * beam_.z();
  };
  // Parallax changes so slowly across the detector that one correction leaves under a hundredth of a pixel.
  return towards(pixel - parallax(towards(pixel), maps));
}

Vector3 Diffractometer::point_at(const Vector3& centre) const {
  return rotation_about(axis_, -(start_ + step_ * centre.z())) * (ray_to(centre.head<2>()) - beam_);
}

Matrix3 Diffractometer::rotation(const Passage& passage) const {
  Matrix3 cross;
  cross << 0, -axis_.z(), axis_.y(), axis_.z(), 0, -axis_.x(), -axis_.y(), axis_.x(), 0;
  return Matrix3::Identity() + passage.sin_angle * cross + (1 - passage.cos_angle) * cross * cross;
}

double Diffractometer::corner_resolution() const {
  double longest = 0;
  for (const PanelMaps& maps : panels) {
    const Panel& panel = maps.panel;
    for (const int fast : {0, panel.size_px[0]})
      for (const int slow : {0, panel.size_px[1]}) {
        const Vector3 corner = panel.origin + fast * panel.fast + slow * panel.slow;
        longest = std::max(longest, (corner.normalized() * beam_.z() - beam_).norm());
      }
  }
  return 1 / longest;
}

}  // namespace harker
