#pragma once

#include <span>

#include "reduce/geometry/geometry_filter.hpp"
#include "reduce/integrate/profile.hpp"

namespace harker {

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
