#pragma once

#include <Eigen/Core>

namespace harker {

// Bases for smooth corrections. Each gives one row for each point and one column for each term, in rising
// order and without the constant.

constexpr int harmonic_count(int order) { return (order + 1) * (order + 1) - 1; }
constexpr int polynomial_count(int degree) { return (degree + 1) * (degree + 2) / 2 - 1; }

/// Real spherical harmonics of unit vectors, each with a mean square of 1 over the sphere.
Eigen::ArrayXXf spherical_harmonics(const Eigen::ArrayX3f& directions, int order);

/// Products of Chebyshev polynomials of two coordinates that run from -1 to 1.
Eigen::ArrayXXf plane_polynomials(const Eigen::ArrayX2f& points, int degree);

}  // namespace harker
