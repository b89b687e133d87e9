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

  [[nodiscard]] bool contains(const Vector3& point) const {
    const Eigen::Array3d at = point.array() + reach_.cast<double>() + 0.5;
    if ((at < 0).any() || (at >= (2 * reach_ + 1).cast<double>()).any()) return false;
    return inside_[offset(at.cast<int>())] != 0;
  }

 private:
  [[nodiscard]] std::size_t offset(const Eigen::Array3i& at) const {
    return (static_cast<std::size_t>(at.x()) * (2 * reach_.y() + 1) + at.y()) * (2 * reach_.z() + 1) + at.z();
  }

  double radius_ = 0;
  Eigen::Array3i reach_ = Eigen::Array3i::Zero();
  std::vector<std::uint8_t> inside_;
};

}  // namespace harker::place
