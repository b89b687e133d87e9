#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "compute/portable.hpp"

namespace harker {

inline constexpr int max_gaussians = 5;

/// f = sum of a exp(-b / (4 d^2)).
struct FormFactor {
  int terms = 0;
  std::array<float, max_gaussians> a{};
  std::array<float, max_gaussians> b{};

  [[nodiscard]] double at(double inverse_d2) const;
};

/// Concentric Gaussians of one shape, on a periodic grid: the sum of height exp(-sharpness q), where q is the
/// quadratic form `metric` of the offset from the centre. Lengths are in grid steps.
struct Cloud {
  std::array<float, 3> centre{};  ///< inside the grid
  std::array<float, 6> metric{};  ///< uu, vv, ww, uv, uw, vw
  float max_q = 0;                ///< the cloud may be left out beyond this
  std::array<int, 3> first{};     ///< the box around max_q, not wrapped
  std::array<int, 3> last{};
  int terms = 0;
  std::array<float, max_gaussians> height{};
  std::array<float, max_gaussians> sharpness{};
};

/// Grid points of one plane, not wrapped.
struct Rectangle {
  int first_u = 0;
  int first_v = 0;
  int columns = 0;
  int rows = 0;
};

/// Around the ellipse in which plane `w` cuts a cloud. Every device and instruction set covers just these
/// points, so that they agree to rounding.
HARKER_HOST_DEVICE inline Rectangle rectangle_of(const Cloud& cloud, int w) {
  const auto [uu, vv, ww, uv, uw, vw] = cloud.metric;
  const float dw = static_cast<float>(w) - cloud.centre[2];
  const float inverse = 1 / (uu * vv - uv * uv);
  const float shift_u = (uv * vw - vv * uw) * inverse * dw;
  const float shift_v = (uv * uw - uu * vw) * inverse * dw;
  const float room = (cloud.max_q - dw * (ww * dw + uw * shift_u + vw * shift_v)) * inverse;
  if (!(room > 0)) return {};
  const float reach_u = std::sqrt(room * vv);
  const float reach_v = std::sqrt(room * uu);
  const auto first_u = static_cast<int>(std::ceil(cloud.centre[0] + shift_u - reach_u));
  const auto last_u = static_cast<int>(std::floor(cloud.centre[0] + shift_u + reach_u));
  const int first_v =
      std::max(cloud.first[1], static_cast<int>(std::ceil(cloud.centre[1] + shift_v - reach_v)));
  const int last_v =
      std::min(cloud.last[1], static_cast<int>(std::floor(cloud.centre[1] + shift_v + reach_v)));
  return {first_u, first_v, last_u - first_u + 1, std::max(0, last_v - first_v + 1)};
}

/// Sums over a cloud of the grid's values times its Gaussians g, from which every derivative follows.
struct CloudMoments {
  float plain = 0;                ///< of g
  float sharp = 0;                ///< of sharpness g
  std::array<float, 3> first{};   ///< of sharpness g offset
  std::array<float, 6> second{};  ///< of sharpness^2 g offset offset, ordered like Cloud::metric

  HARKER_HOST_DEVICE friend CloudMoments operator+(CloudMoments a, const CloudMoments& b) {
    a.plain += b.plain;
    a.sharp += b.sharp;
    for (int i = 0; i < 3; ++i) a.first[i] += b.first[i];
    for (int i = 0; i < 6; ++i) a.second[i] += b.second[i];
    return a;
  }
};

}  // namespace harker
