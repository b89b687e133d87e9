#include "solve/scattering/gaussian_kernels.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "solve/scattering/gaussian_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<float, FourierGrid::plane_slack>;
using Floats = hn::Vec<Tag>;

HWY_INLINE Floats all(float x) { return hn::Set(Tag(), x); }

/// 2^x for x <= 0, to 4e-6, and never so small that arithmetic on it would slow down.
HWY_INLINE Floats power_of_two(Floats x) {
  const hn::RebindToSigned<Tag> integers;
  const Floats rounder = all(0x1.8p23F);
  x = hn::Max(x, all(-60));
  const Floats shifted = hn::Add(x, rounder);
  const Floats f = hn::Sub(x, hn::Sub(shifted, rounder));
  Floats p = hn::MulAdd(f, all(0.00957010F), all(0.05591786F));
  p = hn::MulAdd(f, p, all(0.24024745F));
  p = hn::MulAdd(f, p, all(0.69312181F));
  p = hn::MulAdd(f, p, all(0.99999926F));
  return hn::BitCast(Tag(),
                     hn::Add(hn::BitCast(integers, p), hn::ShiftLeft<23>(hn::BitCast(integers, shifted))));
}

/// Up to one vector of points along u, in consecutive rows of one plane.
struct Strip {
  int u;  ///< wrapped
  int v;  ///< wrapped
  int rows;
  float dv;  ///< offset of the first row
  float dw;
  Floats du;
  Floats inside;  ///< 0 for the lanes beyond the end of the row or the rectangle, else 1
  Floats q0;      ///< q = q0 + dv (q1 + dv metric[1])
  Floats q1;
};

/// Covers the rectangle of a cloud in plane `w`.
template <typename Visit>
HWY_INLINE void for_each_strip(const Cloud& cloud, int w, const GridSize& size, const Visit& visit) {
  const auto [uu, vv, ww, uv, uw, vw] = cloud.metric;
  const float dw = static_cast<float>(w) - cloud.centre[2];
  const Rectangle rectangle = rectangle_of(cloud, w);
  const int end = rectangle.first_u + rectangle.columns;
  for (int u = rectangle.first_u; u < end;) {
    const int start = wrapped(u, size[0]);
    const int count = std::min({static_cast<int>(hn::Lanes(Tag())), size[0] - start, end - u});
    const Floats du = hn::Add(hn::Iota(Tag(), 0), all(static_cast<float>(u) - cloud.centre[0]));
    visit(Strip{start, wrapped(rectangle.first_v, size[1]), rectangle.rows,
                static_cast<float>(rectangle.first_v) - cloud.centre[1], dw, du,
                hn::IfThenElseZero(hn::FirstN(Tag(), count), all(1)),
                hn::MulAdd(du, hn::MulAdd(du, all(uu), all(2 * uw * dw)), all(ww * dw * dw)),
                hn::MulAdd(du, all(2 * uv), all(2 * vw * dw))});
    u += count;
  }
}

/// Calls `visit(offset in the plane, dv, Gaussians)` for each row of a strip.
template <int Terms, typename Visit>
HWY_INLINE void for_each_row(const Cloud& cloud, const Strip& strip, const FourierGrid& grid,
                             const Visit& visit) {
  Floats rate[Terms];
  Floats height[Terms];
  for (int i = 0; i < Terms; ++i) {
    rate[i] = all(-std::numbers::log2e_v<float> * cloud.sharpness[i]);
    height[i] = hn::Mul(strip.inside, all(cloud.height[i]));
  }
  const Floats vv = all(cloud.metric[1]);
  const std::size_t stride = grid.row_stride();
  const std::size_t plane = stride * grid.size()[1];
  std::size_t offset = strip.u + strip.v * stride;
  Floats dv = all(strip.dv);
  for (int row = 0; row < strip.rows; ++row) {
    const Floats q = hn::MulAdd(dv, hn::MulAdd(dv, vv, strip.q1), strip.q0);
    visit(offset, dv, [&](int i) { return hn::Mul(height[i], power_of_two(hn::Mul(rate[i], q))); });
    dv = hn::Add(dv, all(1));
    offset += stride;
    if (offset >= plane) offset -= plane;
  }
}

template <int Terms>
void spread(const Cloud& cloud, int w, const FourierGrid& grid, float* plane) {
  for_each_strip(cloud, w, grid.size(), [&](const Strip& strip) {
    for_each_row<Terms>(cloud, strip, grid, [&](std::size_t offset, Floats /*dv*/, const auto& gaussian) {
      Floats sum = gaussian(0);
      HWY_UNROLL(4)
      for (int i = 1; i < Terms; ++i) sum = hn::Add(sum, gaussian(i));
      hn::StoreU(hn::Add(sum, hn::LoadU(Tag(), plane + offset)), Tag(), plane + offset);
    });
  });
}

/// CloudMoments by lanes.
struct LaneMoments {
  Floats plain, sharp, u, v, w, uu, vv, ww, uv, uw, vw;
};

template <int Terms>
HWY_INLINE void gather_strip(const Cloud& cloud, const Strip& strip, const FourierGrid& grid,
                             const float* plane, LaneMoments& sums) {
  Floats once = all(0);
  Floats twice = all(0);
  Floats twice_v = all(0);
  for_each_row<Terms>(cloud, strip, grid, [&](std::size_t offset, Floats dv, const auto& gaussian) {
    const Floats value = hn::LoadU(Tag(), plane + offset);
    Floats g0 = gaussian(0);
    Floats g1 = hn::Mul(g0, all(cloud.sharpness[0]));
    Floats g2 = hn::Mul(g1, all(cloud.sharpness[0]));
    HWY_UNROLL(4)
    for (int i = 1; i < Terms; ++i) {
      const Floats g = gaussian(i);
      g0 = hn::Add(g0, g);
      g1 = hn::MulAdd(g, all(cloud.sharpness[i]), g1);
      g2 = hn::MulAdd(g, all(cloud.sharpness[i] * cloud.sharpness[i]), g2);
    }
    const Floats value_v = hn::Mul(value, dv);
    sums.plain = hn::MulAdd(g0, value, sums.plain);
    once = hn::MulAdd(g1, value, once);
    sums.v = hn::MulAdd(g1, value_v, sums.v);
    twice = hn::MulAdd(g2, value, twice);
    twice_v = hn::MulAdd(g2, value_v, twice_v);
    sums.vv = hn::MulAdd(g2, hn::Mul(value_v, dv), sums.vv);
  });
  const Floats dw = all(strip.dw);
  sums.sharp = hn::Add(once, sums.sharp);
  sums.u = hn::MulAdd(once, strip.du, sums.u);
  sums.w = hn::MulAdd(once, dw, sums.w);
  sums.uu = hn::MulAdd(twice, hn::Mul(strip.du, strip.du), sums.uu);
  sums.ww = hn::MulAdd(twice, hn::Mul(dw, dw), sums.ww);
  sums.uw = hn::MulAdd(twice, hn::Mul(strip.du, dw), sums.uw);
  sums.uv = hn::MulAdd(twice_v, strip.du, sums.uv);
  sums.vw = hn::MulAdd(twice_v, dw, sums.vw);
}

template <int Terms>
CloudMoments gather(const Cloud& cloud, const FourierGrid& grid) {
  const Floats zero = all(0);
  LaneMoments s{zero, zero, zero, zero, zero, zero, zero, zero, zero, zero, zero};
  for (int w = cloud.first[2]; w <= cloud.last[2]; ++w) {
    const float* plane = grid.row(0, wrapped(w, grid.size()[2]));
    for_each_strip(cloud, w, grid.size(),
                   [&](const Strip& strip) { gather_strip<Terms>(cloud, strip, grid, plane, s); });
  }
  const auto sum = [](Floats lanes) { return hn::ReduceSum(Tag(), lanes); };
  return {sum(s.plain),
          sum(s.sharp),
          {sum(s.u), sum(s.v), sum(s.w)},
          {sum(s.uu), sum(s.vv), sum(s.ww), sum(s.uv), sum(s.uw), sum(s.vw)}};
}

// Four Gaussians are rare, and run as five with a last height of zero.

void spread_all(std::span<const Cloud> clouds, std::span<const CloudSlice> slices, FourierGrid& grid, int w) {
  constexpr std::array by_terms{spread<1>, spread<2>, spread<3>, spread<5>, spread<5>};
  for (const CloudSlice& slice : slices)
    by_terms[clouds[slice.cloud].terms - 1](clouds[slice.cloud], slice.w, grid, grid.row(0, w));
}

CloudMoments gather_one(const Cloud& cloud, const FourierGrid& grid) {
  constexpr std::array by_terms{gather<1>, gather<2>, gather<3>, gather<5>, gather<5>};
  return by_terms[cloud.terms - 1](cloud, grid);
}

}  // namespace
}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(spread_all);
HWY_EXPORT(gather_one);

void spread_slices(std::span<const Cloud> clouds, std::span<const CloudSlice> slices, FourierGrid& grid,
                   int w) {
  HWY_DYNAMIC_DISPATCH(spread_all)(clouds, slices, grid, w);
}

CloudMoments gather_moments(const Cloud& cloud, const FourierGrid& grid) {
  return HWY_DYNAMIC_DISPATCH(gather_one)(cloud, grid);
}

}  // namespace harker
#endif
