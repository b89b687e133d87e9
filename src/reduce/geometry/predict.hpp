#pragma once

#include <array>
#include <vector>

#include "reduce/geometry/diffractometer.hpp"

namespace harker {

/// Reflections that cross the sphere more slowly than this are too long and too uncertain to measure.
inline constexpr double least_zeta = 0.05;

/// Names one passage among those of less than a turn.
struct ReflectionKey {
  std::array<int, 3> hkl{};
  Side side = Side::Entering;
  auto operator<=>(const ReflectionKey&) const = default;
  [[nodiscard]] Vector3 index() const { return Eigen::Vector3i(hkl.data()).cast<double>(); }
};

/// How far from the Ewald sphere, in 1/A, a point at distance r from the origin still diffracts:
/// constant + per_length * r.
struct EwaldThickness {
  double constant = 0;
  double per_length = 0;
};

struct Prediction {
  ReflectionKey key;
  Passage passage;
};

/// Walks the reflections that reach the detector while within `thickness` of the sphere during some frames,
/// which must cover less than a quarter turn. For fixed h and k the distance from the sphere is quadratic in
/// l, so only two short runs of each column are looked at.
class ColumnPredictor {
 public:
  ColumnPredictor(const Lattice& lattice, FrameSpan frames, double d_min, EwaldThickness thickness);

  /// The work comes in independent planes of equal h.
  [[nodiscard]] std::size_t plane_count() const { return 2 * limits_[0] + 1; }
  /// Sorted by key, within a plane and from one plane to the next.
  [[nodiscard]] std::vector<Prediction> predict_plane(std::size_t plane) const;

 private:
  void try_index(const std::array<int, 3>& hkl, const Vector3& point, std::vector<Prediction>& found) const;

  Diffractometer diffractometer_;
  Matrix3 basis_;
  std::array<int, 2> limits_{};
  double longest_;
  double middle_frame_;
  double half_window_;
  EwaldThickness thickness_;
  /// The incident wave vector and its rate of turning, as the crystal sees them at the window's ends.
  std::array<Vector3, 2> beam_at_;
  std::array<Vector3, 2> turning_at_;
  Vector3 middle_beam_;
};

}  // namespace harker
