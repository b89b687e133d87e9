#include "reduce/scale/surfaces.hpp"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reduce/scale/surfaces.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<float, PointValues::padding>;

/// A factor times two columns, of which a missing one is all ones.
struct Product {
  float factor = 0;
  const float* first = nullptr;
  const float* second = nullptr;

  [[nodiscard]] HWY_INLINE hn::Vec<Tag> at(std::size_t row) const {
    hn::Vec<Tag> value = hn::Set(Tag(), factor);
    if (first != nullptr) value = hn::Mul(value, hn::LoadU(Tag(), first + row));
    return second != nullptr ? hn::Mul(value, hn::LoadU(Tag(), second + row)) : value;
  }
};

/// Every recurrence here has this form.
HWY_INLINE void set_to_sum(float* column, std::size_t rows, const Product& a, const Product& b = {}) {
  for (std::size_t row = 0; row < rows; row += hn::Lanes(Tag()))
    hn::StoreU(hn::Add(a.at(row), b.at(row)), Tag(), column + row);
}

void harmonics_kernel(const PointValues& directions, int order, PointValues& terms) {
  const float *x = directions[0], *y = directions[1], *z = directions[2];
  const std::size_t rows = terms.stride();
  const auto term = [&](int l, int m) { return l == 0 ? nullptr : terms[l * l + l + m - 1]; };
  for (int l = 1; l <= order; ++l) {
    // The recurrences of fully normalised Legendre functions, with cos(m phi) and sin(m phi) carried along.
    for (int m = 1 - l; m < l; ++m) {
      const float norm = static_cast<float>(2 * l + 1) / static_cast<float>(l * l - m * m);
      const Product rising{std::sqrt(norm * (2 * l - 1)), z, term(l - 1, m)};
      if (std::abs(m) == l - 1) {
        set_to_sum(term(l, m), rows, rising);
      } else {
        set_to_sum(term(l, m), rows, rising,
                   {-std::sqrt(norm * ((l - 1) * (l - 1) - m * m) / (2 * l - 3)), term(l - 2, m)});
      }
    }
    if (l == 1) {
      set_to_sum(term(1, 1), rows, {std::sqrt(3.F), x});
      set_to_sum(term(1, -1), rows, {std::sqrt(3.F), y});
    } else {
      const float a = std::sqrt(1 + 0.5F / l);
      set_to_sum(term(l, l), rows, {a, x, term(l - 1, l - 1)}, {-a, y, term(l - 1, 1 - l)});
      set_to_sum(term(l, -l), rows, {a, y, term(l - 1, l - 1)}, {a, x, term(l - 1, 1 - l)});
    }
  }
}

void polynomials_kernel(const PointValues& points, int degree, PointValues& terms) {
  const std::size_t rows = terms.stride();
  const auto term = [&](int i, int j) {
    return i + j == 0 ? nullptr : terms[polynomial_count(i + j - 1) + j];
  };
  for (int n = 1; n <= degree; ++n) {
    if (n == 1) {
      set_to_sum(term(1, 0), rows, {1, points[0]});
      set_to_sum(term(0, 1), rows, {1, points[1]});
    } else {
      set_to_sum(term(n, 0), rows, {2, points[0], term(n - 1, 0)}, {-1, term(n - 2, 0)});
      set_to_sum(term(0, n), rows, {2, points[1], term(0, n - 1)}, {-1, term(0, n - 2)});
    }
    for (int j = 1; j < n; ++j) set_to_sum(term(n - j, j), rows, {1, term(n - j, 0), term(0, j)});
  }
}

void sum_kernel(const PointValues& terms, const double* weights, float* sum) {
  for (int term = 0; term < terms.count(); ++term)
    set_to_sum(sum, terms.stride(), {1, sum}, {static_cast<float>(weights[term]), terms[term]});
}

}  // namespace
}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(harmonics_kernel);
HWY_EXPORT(polynomials_kernel);
HWY_EXPORT(sum_kernel);

PointValues spherical_harmonics(const PointValues& directions, int order) {
  PointValues terms(directions.stride(), harmonic_count(order));
  HWY_DYNAMIC_DISPATCH(harmonics_kernel)(directions, order, terms);
  return terms;
}

PointValues plane_polynomials(const PointValues& points, int degree) {
  PointValues terms(points.stride(), polynomial_count(degree));
  HWY_DYNAMIC_DISPATCH(polynomials_kernel)(points, degree, terms);
  return terms;
}

PointValues weighted_sum(const PointValues& terms, const double* weights) {
  PointValues sum(terms.stride(), 1);
  sum.set_zero();
  HWY_DYNAMIC_DISPATCH(sum_kernel)(terms, weights, sum[0]);
  return sum;
}

}  // namespace harker
#endif
