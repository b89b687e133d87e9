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
class ColumnWalk {
 public:
  ColumnWalk(const Lattice& lattice, FrameSpan frames, double d_min, EwaldThickness thickness);

  /// The work comes in independent columns of equal h and k.
  [[nodiscard]] std::size_t column_count() const {
    return std::size_t{1} * (2 * limits_[0] + 1) * (2 * limits_[1] + 1);
  }

  /// Calls `visit(Prediction)` in the order of the keys, within a column and from one column to the next.
  template <typename Visit>
  HARKER_HOST_DEVICE void walk(const Optics& optics, std::size_t column, const Visit& visit) const {
    const int h = static_cast<int>(column / (2 * limits_[1] + 1)) - limits_[0];
    const int k = static_cast<int>(column % (2 * limits_[1] + 1)) - limits_[1];
    const Runs runs = runs_of(h, k);
    for (int l = runs.first; l <= runs.last; ++l) {
      if (l >= runs.gap_first && l < runs.gap_end) l = runs.gap_end;
      const Vector3 point = h * basis_.col(0) + k * basis_.col(1) + l * basis_.col(2);
      if (l > runs.last || !comes_near(point)) continue;
      for (int sign = -1; sign <= 1; sign += 2) {
        const auto side = static_cast<Side>(sign);
        if (const std::optional<Passage> passage = passage_of(optics, point, side))
          visit(Prediction{{{h, k, l}, side}, *passage});
      }
    }
  }

 private:
  /// The values of l from `first` to `last`, but for a gap.
  struct Runs {
    int first = 1;
    int last = 0;
    int gap_first = 0;
    int gap_end = 0;
  };

  [[nodiscard]] HARKER_HOST_DEVICE Runs runs_of(int h, int k) const;
  [[nodiscard]] HARKER_HOST_DEVICE bool comes_near(const Vector3& point) const;
  [[nodiscard]] HARKER_HOST_DEVICE std::optional<Passage> passage_of(const Optics& optics,
                                                                     const Vector3& point, Side side) const;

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
  double radius_;  ///< of the sphere
};

}  // namespace harker
