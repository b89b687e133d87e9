#pragma once

#include <array>

// Polynomials for the Bessel functions I0 and I1, right to 1e-6, with their coefficients in rising order
// (Abramowitz & Stegun 9.8.1 to 9.8.4). They are functions, since a card cannot read the host's tables.

namespace harker::bessel {

inline constexpr double join = 3.75;

/// Below the join: I0(x) and I1(x) / x, in powers of (x / join)^2.
constexpr std::array<double, 7> near_i0() {
  return {1.0, 3.5156229, 3.0899424, 1.2067492, 0.2659732, 0.0360768, 0.0045813};
}
constexpr std::array<double, 7> near_i1() {
  return {0.5, 0.87890594, 0.51498869, 0.15084934, 0.02658733, 0.00301532, 0.00032411};
}

/// Above it: I0(x) and I1(x), times sqrt(x) exp(-x), in powers of join / x.
constexpr std::array<double, 9> far_i0() {
  return {0.39894228,  0.01328592, 0.00225319,  -0.00157565, 0.00916281,
          -0.02057706, 0.02635537, -0.01647633, 0.00392377};
}
constexpr std::array<double, 9> far_i1() {
  return {0.39894228, -0.03988024, -0.00362018, 0.00163801, -0.01031555,
          0.02282967, -0.02895312, 0.01787654,  -0.00420059};
}

}  // namespace harker::bessel
