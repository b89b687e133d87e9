#pragma once

#include <span>
#include <vector>

#include "crystal/spots.hpp"
#include "reduce/geometry/predict.hpp"

namespace harker {

struct IndexedSpot {
  Spot spot;
  ReflectionKey key;
};

/// How well refined geometry explains some spots.
struct GeometryFit {
  Vector3 typical_error = Vector3::Zero();  ///< robust r.m.s. in fast pixels, slow pixels and frames
  std::vector<bool> explained;              ///< for each spot; false marks an outlier
};

/// Refines detector, axis and crystal against spot centres, one run of frames after another.
///
/// This is an iterated extended Kalman filter. The detector's position (three shifts, which carry the beam
/// centre and the distance) and the crystal (three turns, six strains) walk randomly along the sweep; the
/// detector's two tilts and the axis stay put. The beam defines +z, so only its direction relative to
/// detector and axis is refined, and the wavelength is taken as given.
class GeometryFilter {
 public:
  static constexpr int parameter_count = 16;
  using Parameters = Eigen::Matrix<double, parameter_count, 1>;
  using Covariance = Eigen::Matrix<double, parameter_count, parameter_count>;

  /// Starts from a header's geometry, with the uncertainty that headers usually have, and a rough crystal.
  explicit GeometryFilter(Lattice start);

  /// Refines against the spots of the current run of frames. A second call replaces the first one's spots.
  GeometryFit refine(std::span<const IndexedSpot> spots);
  /// Moves on to the next run of frames, whose middle lies `angle` further on.
  void advance(double angle);
  /// Lets the crystal have moved far more since the last run than it does by drifting.
  void expect_jump();

  [[nodiscard]] Lattice lattice() const { return lattice_for(steps_.back().estimate); }
  /// The geometry of every run so far, each in the light of all the spots (Rauch, Tung and Striebel 1965).
  [[nodiscard]] std::vector<Lattice> smoothed() const;
  /// Squared distance of the detector's tilt and the axis from the header's, in units of their usual error.
  [[nodiscard]] double misalignment() const;

 private:
  struct Step {
    Parameters prior;
    Covariance prior_covariance;
    Parameters estimate;
    Covariance covariance;
  };
  using Jacobian = Eigen::Matrix<double, 3, parameter_count>;

  [[nodiscard]] Lattice lattice_for(const Parameters& parameters) const;
  [[nodiscard]] Jacobian jacobian(const Diffractometer& diffractometer, const Passage& passage) const;

  Lattice start_;
  Vector3 pivot_;                      ///< the detector tilts about this point
  std::array<Vector3, 2> tilt_axes_;   ///< in the detector's plane
  std::array<Vector3, 2> axis_turns_;  ///< square to the rotation axis
  std::vector<Step> steps_;
};

}  // namespace harker
