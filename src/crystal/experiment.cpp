#include "crystal/experiment.hpp"

namespace harker {

Matrix3 Panel::pixel_to_laboratory() const {
  Matrix3 matrix;
  matrix << fast, slow, origin - first_px[0] * fast - first_px[1] * slow;
  return matrix;
}

Vector3 Panel::normal() const {
  const Vector3 normal = fast.cross(slow).normalized();
  return normal.dot(origin) < 0 ? Vector3(-normal) : normal;
}

Vector2 Detector::beam_px() const {
  return panels.front().pixel_to_laboratory().inverse().col(2).hnormalized();
}

double Detector::distance_mm() const { return panels.front().origin.dot(panels.front().normal()); }

void Detector::set_beam_px(const Vector2& beam) {
  const Vector3 shift = panels.front().pixel_to_laboratory().leftCols<2>() * (beam_px() - beam);
  for (Panel& panel : panels) panel.origin += shift;
}

void Detector::set_distance_mm(double distance) {
  const double along_beam = (distance - distance_mm()) / panels.front().normal().z();
  for (Panel& panel : panels) panel.origin.z() += along_beam;
}

Detector flat_detector(PixelPair size_px, const Vector2& pixel_mm, const Vector2& beam_px,
                       double distance_mm) {
  const Panel panel{.origin = {beam_px.x() * pixel_mm.x(), beam_px.y() * pixel_mm.y(), distance_mm},
                    .fast = {-pixel_mm.x(), 0, 0},
                    .slow = {0, -pixel_mm.y(), 0},
                    .size_px = size_px};
  return {.panels = {panel}, .size_px = size_px};
}

}  // namespace harker
