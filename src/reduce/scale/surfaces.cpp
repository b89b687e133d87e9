#include "reduce/scale/surfaces.hpp"

#include <cmath>

namespace harker {

Eigen::ArrayXXf spherical_harmonics(const Eigen::ArrayX3f& directions, int order) {
  const auto x = directions.col(0), y = directions.col(1), z = directions.col(2);
  Eigen::ArrayXXf terms(directions.rows(), harmonic_count(order) + 1);
  const auto term = [&](int l, int m) { return terms.col(l * l + l + m); };
  term(0, 0) = 1;
  for (int l = 1; l <= order; ++l) {
    // The recurrences of fully normalised Legendre functions, with cos(m phi) and sin(m phi) carried along.
    for (int m = 1 - l; m < l; ++m) {
      const float norm = static_cast<float>(2 * l + 1) / static_cast<float>(l * l - m * m);
      const float a = std::sqrt(norm * (2 * l - 1));
      if (std::abs(m) == l - 1) {
        term(l, m) = a * z * term(l - 1, m);
      } else {
        term(l, m) = a * z * term(l - 1, m) -
                     std::sqrt(norm * ((l - 1) * (l - 1) - m * m) / (2 * l - 3)) * term(l - 2, m);
      }
    }
    if (l == 1) {
      term(1, 1) = std::sqrt(3.F) * x;
      term(1, -1) = std::sqrt(3.F) * y;
    } else {
      const float a = std::sqrt(1 + 0.5F / l);
      term(l, l) = a * (x * term(l - 1, l - 1) - y * term(l - 1, 1 - l));
      term(l, -l) = a * (y * term(l - 1, l - 1) + x * term(l - 1, 1 - l));
    }
  }
  return terms.rightCols(harmonic_count(order));
}

Eigen::ArrayXXf plane_polynomials(const Eigen::ArrayX2f& points, int degree) {
  Eigen::ArrayXXf terms(points.rows(), polynomial_count(degree) + 1);
  const auto term = [&](int i, int j) { return terms.col(polynomial_count(i + j - 1) + 1 + j); };
  term(0, 0) = 1;
  for (int n = 1; n <= degree; ++n) {
    if (n == 1) {
      terms.middleCols(1, 2) = points;
    } else {
      term(n, 0) = 2 * term(1, 0) * term(n - 1, 0) - term(n - 2, 0);
      term(0, n) = 2 * term(0, 1) * term(0, n - 1) - term(0, n - 2);
    }
    for (int j = 1; j < n; ++j) term(n - j, j) = term(n - j, 0) * term(0, j);
  }
  return terms.rightCols(polynomial_count(degree));
}

}  // namespace harker
