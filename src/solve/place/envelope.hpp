#pragma once

#include <cstdint>
#include <vector>

#include "crystal/algebra.hpp"

namespace harker::place {

/// The space around a backbone that no other backbone can enter, on a grid of 1 A.
class Envelope {
 public:
  explicit Envelope(const std::vector<Vector3>& trace);

  [[nodiscard]] double radius() const { return radius_; }

  /// Appends the indices of those `points` that `rotation` and `shift` bring inside.
  void find_inside(const std::vector<Vector3>& points, const Matrix3& rotation, const Vector3& shift,
                   std::vector<std::size_t>& found) const;

 private:
  [[nodiscard]] std::size_t offset(const Eigen::Array3i& at) const {
    return (static_cast<std::size_t>(at.x()) * (2 * reach_.y() + 1) + at.y()) * (2 * reach_.z() + 1) + at.z();
  }

  double radius_ = 0;
  Eigen::Array3i reach_ = Eigen::Array3i::Zero();
  std::vector<std::uint8_t> inside_;
};

}  // namespace harker::place
