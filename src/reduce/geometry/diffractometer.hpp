#pragma once

#include <memory>
#include <vector>

#include "reduce/geometry/optics.hpp"

namespace harker {

/// The geometry of the rotation method for one sweep, in both directions.
class Diffractometer : public Optics {
 public:
  explicit Diffractometer(const Sweep& sweep);

  /// The diffracted wave vector whose photons are counted, on average, at this pixel coordinate.
  [[nodiscard]] Vector3 ray_to(const Vector2& pixel) const;
  /// The reciprocal lattice point, at spindle angle zero, that diffracts to a place on the frames.
  [[nodiscard]] Vector3 point_at(const Vector3& centre) const;
  [[nodiscard]] Side side_of(const Vector3& ray) const {
    return rate(ray) < 0 ? Side::Entering : Side::Leaving;
  }
  /// Turns a vector from spindle angle zero to a passage's angle.
  [[nodiscard]] Matrix3 rotation(const Passage& passage) const;
  /// Highest resolution that reaches any corner of the detector.
  [[nodiscard]] double corner_resolution() const;

 private:
  std::shared_ptr<const std::vector<PanelMaps>> panel_maps_;
};

}  // namespace harker
