#include "formats/frames/curved_pilatus.hpp"

#include "base/errors.hpp"
#include "base/units.hpp"

namespace harker {

/// The dimensions are those that dxtbx takes from the blueprints of Diamond's beamline I23.
std::vector<Panel> curved_pilatus_panels(const Header& header, const std::filesystem::path& path) {
  constexpr int rows = 24;
  constexpr PixelPair row_px{2463, 195};
  constexpr int gap_px = 17;
  constexpr double pixel_mm = 0.172;
  constexpr double radius_mm = 250;
  constexpr double first_angle_deg = -12.2 + 7.903 / 2;  // of a row's middle, from straight down
  constexpr double pitch_deg = 7.903 + 0.441;
  const Vector2 corner_mm(184.9, 16.8);  // from a row's first pixel to the foot of its radius
  const Vector2 nominal_beam_px(1075, 2594);
  if (header.size_px != PixelPair{row_px[0], rows * (row_px[1] + gap_px) - gap_px})
    throw InputError(
        path, "this is only a part of a frame of the curved PILATUS 12M; give the detector's own files");

  Vector3 centre;
  centre << pixel_mm * (nominal_beam_px - header.beam_px.value.value_or(nominal_beam_px)),
      header.distance_mm.value.value_or(0);
  std::vector<Panel> panels;
  for (int row = 0; row < rows; ++row) {
    const Matrix3 turn = rotation_about(Vector3::UnitX(), radians(90 - first_angle_deg - row * pitch_deg));
    panels.push_back({centre + turn * Vector3(-corner_mm.x(), -corner_mm.y(), radius_mm),
                      pixel_mm * turn.col(0),
                      pixel_mm * turn.col(1),
                      {0, row * (row_px[1] + gap_px)},
                      row_px});
  }
  return panels;
}

}  // namespace harker
