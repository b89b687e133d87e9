#pragma once

#include <optional>
#include <vector>

#include "compute/device.hpp"
#include "compute/fft.hpp"
#include "solve/place/body.hpp"
#include "solve/place/kernels.hpp"

namespace harker::place {

/// A body's continuous Fourier transform, scaled to a mean square of 1 at every resolution, and sampled so
/// finely that interpolation is right to a few percent.
class MolecularTransform {
 public:
  /// With a device, it is calculated and kept there too.
  MolecularTransform(const Body& body, double d_min, Device* device);

  [[nodiscard]] HalfGrid grid() const { return grid_in(values_.data()); }
  [[nodiscard]] HalfGrid device_grid() const { return grid_in(on_device_->data()); }
  /// Turns a reciprocal vector in the body's frame into grid coordinates.
  [[nodiscard]] Matrix3 to_grid() const { return box_.asDiagonal(); }

 private:
  [[nodiscard]] std::size_t offset(int x, int y, int z) const;
  [[nodiscard]] HalfGrid grid_in(const Complex* values) const;

  Vector3 box_;
  Eigen::Vector3i reach_;
  std::vector<Complex> values_;
  std::optional<DeviceArray<Complex>> on_device_;
};

inline Shift to_shift(const Vector3& v) {
  return {static_cast<float>(v.x()), static_cast<float>(v.y()), static_cast<float>(v.z())};
}
inline Vector3 to_vector(const Shift& v) { return {v[0], v[1], v[2]}; }
inline Linear to_linear(const Matrix3& m) {
  return {to_shift(m.row(0)), to_shift(m.row(1)), to_shift(m.row(2))};
}

}  // namespace harker::place
