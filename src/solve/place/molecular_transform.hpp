#pragma once

#include <vector>

#include "compute/fft.hpp"
#include "solve/place/body.hpp"
#include "solve/place/kernels.hpp"

namespace harker::place {

/// A body's continuous Fourier transform, scaled to a mean square of 1 at every resolution, and sampled so
/// finely that interpolation is right to a few percent.
class MolecularTransform {
 public:
  MolecularTransform(const Body& body, double d_min);

  [[nodiscard]] HalfGrid grid() const;
  /// Turns a reciprocal vector in the body's frame into grid coordinates.
  [[nodiscard]] Matrix3 to_grid() const { return box_.asDiagonal(); }

 private:
  [[nodiscard]] std::size_t offset(int x, int y, int z) const;

  Vector3 box_;
  Eigen::Vector3i reach_;
  std::vector<Complex> values_;
};

inline Shift to_shift(const Vector3& v) {
  return {static_cast<float>(v.x()), static_cast<float>(v.y()), static_cast<float>(v.z())};
}
inline Linear to_linear(const Matrix3& m) {
  return {to_shift(m.row(0)), to_shift(m.row(1)), to_shift(m.row(2))};
}

}  // namespace harker::place
