#pragma once

#include <Eigen/Core>

#include "solve/maps/unmodelled.hpp"

namespace harker {

/// What a carbon atom gains at each place around a blob: the difference density in units of the blob's
/// height, less a penalty inside the model's atoms. Points are offsets from the blob's centre.
class SiteField {
 public:
  /// `length` is the longest distance within the ligand.
  SiteField(const DensityMap& difference, const Blob& blob, std::span<const Scatterer> atoms,
            const gemmi::SpaceGroup& group, float length);

  struct Sample {
    float value = 0;
    Eigen::Vector3f slope = Eigen::Vector3f::Zero();
  };
  [[nodiscard]] Sample at(const Eigen::Vector3f& point) const;

  /// The highest places in and near the blob, about a bond apart.
  [[nodiscard]] const std::vector<Eigen::Vector3f>& seats() const { return seats_; }

 private:
  [[nodiscard]] Eigen::Vector3f point_of(std::size_t index) const;
  void keep_out(const Eigen::Vector3f& centre, float radius, std::vector<float>& penalties) const;
  /// Those above zero and within reach of the centre, highest first.
  [[nodiscard]] std::vector<std::size_t> highest_points(float reach) const;
  void find_seats(float reach);

  int half_;  ///< grid steps from the centre to a face
  int side_;
  std::vector<float> values_;
  std::vector<Eigen::Vector3f> seats_;
};

}  // namespace harker
