#pragma once

#include <cstddef>

#include "compute/bulk.hpp"

namespace harker {

/// Values at a block of points, one column for each quantity.
class PointValues {
 public:
  /// Columns are padded to a multiple of this.
  static constexpr std::size_t padding = 16;

  /// The values are not set.
  PointValues(std::size_t points, int count)
      : stride_((points + padding - 1) / padding * padding), count_(count), values_(stride_ * count) {}

  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] std::size_t stride() const { return stride_; }
  float* operator[](int column) { return values_.data() + column * stride_; }
  const float* operator[](int column) const { return values_.data() + column * stride_; }
  void set_zero() { std::ranges::fill(values_, 0.F); }

 private:
  std::size_t stride_;
  int count_;
  Bulk<float> values_;
};

// Bases for smooth corrections. Each gives one column for each term, in rising order and without the
// constant.

constexpr int harmonic_count(int order) { return (order + 1) * (order + 1) - 1; }
constexpr int polynomial_count(int degree) { return (degree + 1) * (degree + 2) / 2 - 1; }

/// Real spherical harmonics of unit vectors, each with a mean square of 1 over the sphere.
PointValues spherical_harmonics(const PointValues& directions, int order);

/// Products of Chebyshev polynomials of two coordinates that run from -1 to 1.
PointValues plane_polynomials(const PointValues& points, int degree);

/// The sum of the columns, each times its weight, as one column.
PointValues weighted_sum(const PointValues& terms, const double* weights);

}  // namespace harker
