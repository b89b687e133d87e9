#pragma once

#include <array>
#include <span>

#include "reduce/geometry/geometry_filter.hpp"
#include "reduce/integrate/box_kernels.hpp"
#include "reduce/integrate/rocking_curve.hpp"

namespace harker {

// A reflection's size and tilt in (fast, slow, frame) come from a few physical causes of blur, each carried
// to the frames by the geometry, as in EVAL15 (Schreurs, Xian and Kroon-Batenburg 2010, J. Appl. Cryst. 43,
// 70) but to second moments only. Its shape, in units of that size, is a mixture learnt in zones of
// resolution.

enum Blur {
  MosaicInPlane,  ///< the plane of scattering
  MosaicOutOfPlane,
  Strain,  ///< and bandwidth, which has the same effect
  DomainInPlane,
  DomainOutOfPlane,
  DomainRadial,
  DivergenceX,
  DivergenceY,
  SourceX,  ///< the size of the lit part of the crystal
  SourceY,
  SourceRising,
  SourceFalling,
  SourceZ,
  SensorDepth,
  SpindleJitter,
  BlurCount
};

/// Column i is how far one unit of blur i moves the reflection.
using BlurEffects = Eigen::Matrix<double, 3, BlurCount>;
BlurEffects blur_effects(const Diffractometer& diffractometer, const Passage& passage);

inline constexpr int zone_count = 5;
/// Shares of the products of the rocking curve's Gaussians (rows) with the spot's (columns).
using Mixture = Eigen::Matrix<float, rocking_count, width_count>;

struct ProfileModel {
  Eigen::Vector<double, BlurCount> variances;
  std::array<Mixture, zone_count> mixtures;

  /// Of a reflection's counts. On the detector it includes the width of a pixel; in angle, not that of a
  /// frame.
  [[nodiscard]] Matrix3 covariance(const BlurEffects& effects) const;
  /// Bounds the foreground of every reflection of a sweep.
  [[nodiscard]] EwaldThickness thickness(const Sweep& sweep) const;
};

/// Plain Gaussians, somewhat larger than the thresholded spots.
ProfileModel rough_profile(std::span<const IndexedSpot> spots, const Sweep& sweep);

/// What one strong reflection says. Every sum is linear in its counts, so noise does not bias what is learnt.
struct ProfileEvidence {
  using Terms = Eigen::Vector<double, rocking_count * width_count>;
  int zone = 0;
  double counts = 0;
  double weight = 0;
  BlurEffects effects;
  Matrix3 moments;  ///< second moments about the predicted centre, times the counts
  Eigen::Matrix<double, Terms::RowsAtCompileTime, Terms::RowsAtCompileTime>
      overlaps;       ///< of the mixture's terms
  Terms projections;  ///< of the signal on them
};

/// Learns the model by least squares as a sweep goes by, and slowly forgets its early part.
class ProfileLearner {
 public:
  explicit ProfileLearner(ProfileModel start) : model_(std::move(start)) {}

  /// Updates the model from the current run of frames. A second call replaces the first one's evidence.
  void learn(std::span<const ProfileEvidence> evidence);
  /// Moves on to the next run of frames.
  void advance() { past_ = present_; }
  [[nodiscard]] const ProfileModel& model() const { return model_; }

 private:
  template <int size>
  struct Equations {
    Eigen::Matrix<double, size, size> matrix = Eigen::Matrix<double, size, size>::Zero();
    Eigen::Vector<double, size> right = Eigen::Vector<double, size>::Zero();
    double count = 0;
    void add(const Equations& other, double share) {
      matrix += share * other.matrix;
      right += share * other.right;
      count += share * other.count;
    }
  };
  struct Sums {
    Equations<BlurCount> size;
    std::array<Equations<rocking_count * width_count>, zone_count> shapes;
    void operator+=(const Sums& other);
  };

  void add_evidence(Sums& sums, const ProfileEvidence& evidence) const;
  void solve_size();
  void solve_shapes();

  ProfileModel model_;
  Sums past_;
  Sums present_;
};

}  // namespace harker
