#include "solve/place/envelope.hpp"

namespace harker::place {

Envelope::Envelope(const std::vector<Vector3>& trace) {
  constexpr int contact = 3;  // A; C-alpha atoms of different molecules stay about 4 A apart
  for (const Vector3& point : trace) {
    radius_ = std::max(radius_, point.norm() + contact);
    reach_ = reach_.max(point.array().abs().cast<int>() + contact + 1);
  }
  inside_.resize(offset(2 * reach_) + 1);
  for (const Vector3& point : trace) {
    const Eigen::Array3i nearest = point.array().round().cast<int>();
    for (int x = -contact; x <= contact; ++x)
      for (int y = -contact; y <= contact; ++y)
        for (int z = -contact; z <= contact; ++z)
          if (const Eigen::Array3i node = nearest + Eigen::Array3i(x, y, z);
              (node.cast<double>().matrix() - point).norm() <= contact)
            inside_[offset(node + reach_)] = 1;
  }
}

void Envelope::find_inside(const std::vector<Vector3>& points, const Matrix3& rotation, const Vector3& shift,
                           std::vector<std::size_t>& found) const {
  const Vector3 centre = -rotation.transpose() * shift;
  const Vector3 origin = shift.array() + reach_.cast<double>() + 0.5;
  const Eigen::Array3d size = (2 * reach_ + 1).cast<double>();
  for (std::size_t i = 0; i < points.size(); ++i) {
    if ((points[i] - centre).squaredNorm() > radius_ * radius_) continue;
    const Eigen::Array3d at = rotation.lazyProduct(points[i]) + origin;
    if (at.min(size - at).minCoeff() > 0 && inside_[offset(at.cast<int>())] != 0) found.push_back(i);
  }
}

}  // namespace harker::place
