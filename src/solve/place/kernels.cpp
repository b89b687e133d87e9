#include "solve/place/kernels.hpp"

#include "base/units.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "solve/place/kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::place::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<float, block>;
using IntTag = hn::RebindToSigned<Tag>;
using Floats = hn::Vec<Tag>;
constexpr Tag tag;
constexpr float two_pi = 2 * pi;

struct Pair {
  Floats re;
  Floats im;
};

struct Triple {
  Floats x;
  Floats y;
  Floats z;
};

HWY_INLINE Floats all(float value) { return hn::Set(tag, value); }
HWY_INLINE Floats load(const float* values, std::size_t i) { return hn::LoadU(tag, values + i); }
HWY_INLINE Pair load(ConstComplexes values, std::size_t i) {
  return {load(values.re, i), load(values.im, i)};
}
HWY_INLINE Triple load(Points p, std::size_t i) { return {load(p.x, i), load(p.y, i), load(p.z, i)}; }

HWY_INLINE void store(Pair value, Complexes values, std::size_t i) {
  hn::StoreU(value.re, tag, values.re + i);
  hn::StoreU(value.im, tag, values.im + i);
}

HWY_INLINE Floats dot(const Shift& row, Triple p) {
  return all(row[0]) * p.x + all(row[1]) * p.y + all(row[2]) * p.z;
}
HWY_INLINE Floats dot(Pair a, Pair b) { return a.re * b.re + a.im * b.im; }
HWY_INLINE Pair times(Pair a, Pair b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
HWY_INLINE Pair minus(Pair a, Pair b) { return {a.re - b.re, a.im - b.im}; }
HWY_INLINE Pair mix(Pair a, Pair b, Floats t) { return {a.re + t * (b.re - a.re), a.im + t * (b.im - a.im)}; }

template <std::size_t Size>
HWY_INLINE Floats polynomial(Floats x, const std::array<float, Size>& rising) {
  Floats sum = all(rising[Size - 1]);
  HWY_UNROLL(8)
  for (std::size_t i = Size - 1; i > 0; --i) sum = hn::MulAdd(sum, x, all(rising[i - 1]));
  return sum;
}

/// exp(2 pi i turns) to 1e-4, from the series of the half angle.
HWY_INLINE Pair phase_factor(Floats turns) {
  const Floats half = (turns - hn::Round(turns)) * all(two_pi / 2);
  const Floats x = half * half;
  const Floats sin = half * polynomial<5>(x, {1, -1.F / 6, 1.F / 120, -1.F / 5040, 1.F / 362880});
  const Floats cos = polynomial<5>(x, {1, -1.F / 2, 1.F / 24, -1.F / 720, 1.F / 40320});
  return {cos * cos - sin * sin, all(2) * sin * cos};
}

/// The grid cell around a point, or around its Friedel mate where `sign` is -1, already interpolated in z.
struct Cell {
  Floats sign;
  Triple fraction;
  std::array<Pair, 4> value;  ///< at x, y = 00, 01, 10, 11
  std::array<Pair, 4> rise;   ///< along z
};

/// Four adjacent floats at every fourth of `offsets`.
template <typename Width>
HWY_INLINE hn::Vec<Width> load_quads(Width width, const float* row, const std::int32_t* offsets) {
  if constexpr (hn::MaxLanes(Width{}) == 4) {
    return hn::LoadU(width, row + offsets[0]);
  } else {
    const hn::Half<Width> half;
    return hn::Combine(width, load_quads(half, row, offsets + hn::MaxLanes(half)),
                       load_quads(half, row, offsets));
  }
}

/// For each lane, two adjacent complex numbers. Whole loads and a transposition are faster than four gathers.
HWY_INLINE std::array<Pair, 2> load_neighbours(const float* row, const std::int32_t* offsets) {
  const Floats a = load_quads(tag, row, offsets);
  const Floats b = load_quads(tag, row, offsets + 1);
  const Floats c = load_quads(tag, row, offsets + 2);
  const Floats d = load_quads(tag, row, offsets + 3);
  const Pair low{hn::InterleaveLower(tag, a, c), hn::InterleaveLower(tag, b, d)};
  const Pair high{hn::InterleaveUpper(tag, a, c), hn::InterleaveUpper(tag, b, d)};
  return {Pair{hn::InterleaveLower(tag, low.re, low.im), hn::InterleaveUpper(tag, low.re, low.im)},
          Pair{hn::InterleaveLower(tag, high.re, high.im), hn::InterleaveUpper(tag, high.re, high.im)}};
}

HWY_INLINE Cell cell_around(HalfGrid grid, const Linear& to_grid, Triple point) {
  const Floats z = dot(to_grid[2], point);
  const Floats sign = hn::CopySign(all(1), z);
  const Triple q{sign * dot(to_grid[0], point), sign * dot(to_grid[1], point), hn::Abs(z)};
  const Triple low{hn::Floor(q.x), hn::Floor(q.y), hn::Floor(q.z)};
  const IntTag ints;
  const auto index = hn::ConvertTo(ints, low.x) * hn::Set(ints, grid.stride_x) +
                     hn::ConvertTo(ints, low.y * all(grid.stride_y) + low.z * all(2));
  std::array<std::int32_t, block> offsets;
  hn::StoreU(index, ints, offsets.data());
  Cell cell{sign, {q.x - low.x, q.y - low.y, q.z - low.z}};
  HWY_UNROLL(4)
  for (int corner = 0; corner < 4; ++corner) {
    const float* row = grid.origin + (corner >> 1) * grid.stride_x + (corner & 1) * grid.stride_y;
    const auto [below, above] = load_neighbours(row, offsets.data());
    cell.value[corner] = mix(below, above, cell.fraction.z);
    cell.rise[corner] = minus(above, below);
  }
  return cell;
}

HWY_INLINE Pair bilinear(const std::array<Pair, 4>& corners, Triple fraction) {
  return mix(mix(corners[0], corners[1], fraction.y), mix(corners[2], corners[3], fraction.y), fraction.x);
}

struct PhaseIntegral {
  Floats scaled;  ///< exp(-exponent) times I0(x), or times cosh(x) if centric
  Floats exponent;
  Floats merit;  ///< I1(x) / I0(x), or tanh(x)
};

/// Bessel functions from Abramowitz and Stegun, 9.8.1 to 9.8.4.
HWY_INLINE PhaseIntegral phase_integral(Floats x, hn::Mask<Tag> centric) {
  const auto small = x < all(3.75F);
  const Floats t = x * x * all(1 / square(3.75F));
  const Floats u = all(3.75F) / hn::Max(x, all(3.75F));
  const Floats i0 = hn::IfThenElse(
      small, polynomial<7>(t, {1, 3.5156229F, 3.0899424F, 1.2067492F, 0.2659732F, 0.0360768F, 0.0045813F}),
      polynomial<9>(u, {0.39894228F, 0.01328592F, 0.00225319F, -0.00157565F, 0.00916281F, -0.02057706F,
                        0.02635537F, -0.01647633F, 0.00392377F}));
  const Floats i1 = hn::IfThenElse(
      small,
      x * polynomial<7>(t,
                        {0.5F, 0.87890594F, 0.51498869F, 0.15084934F, 0.02658733F, 0.00301532F, 0.00032411F}),
      polynomial<9>(u, {0.39894228F, -0.03988024F, -0.00362018F, 0.00163801F, -0.01031555F, 0.02282967F,
                        -0.02895312F, 0.01787654F, -0.00420059F}));
  const Floats decay = hn::Exp(tag, hn::Max(all(-2) * x, all(-30)));
  return {hn::IfThenElse(centric, all(0.5F) * (all(1) + decay),
                         hn::IfThenElse(small, i0, i0 * hn::Sqrt(u * all(1 / 3.75F)))),
          hn::IfThenElseZero(hn::Or(centric, hn::Not(small)), x),
          hn::IfThenElse(centric, all(1) - decay, i1) / hn::IfThenElse(centric, all(1) + decay, i0)};
}

template <bool WithSlopes>
HWY_INLINE double gain_of(Observed observed, ConstComplexes expected, const float* explained,
                          Complexes by_expected, float* by_explained) {
  constexpr float least_variance = 0.05F;  // no rigid model is better than this
  double total = 0;
  for (std::size_t i = 0; i < observed.count; i += hn::Lanes(tag)) {
    const Floats e = load(observed.e, i);
    const Floats d = load(observed.d_obs, i);
    const Floats freedom = load(observed.freedom, i);
    const Pair model = load(expected, i);
    const Floats length = hn::Sqrt(dot(model, model) + all(1e-12F));
    const Floats a = d * length;
    const Floats variance = hn::Max(all(1) - d * d * load(explained, i), all(least_variance));
    const Floats precision = all(1) / variance;
    const auto centric = freedom < all(1);
    const Floats squares = e * e + a * a;
    const PhaseIntegral integral = phase_integral(all(2) * freedom * e * a * precision, centric);
    const Floats density = integral.scaled * hn::IfThenElse(centric, hn::Sqrt(precision), precision);
    total += hn::ReduceSum(
        tag, hn::Log(tag, density) + integral.exponent + freedom * (e * e - squares * precision));
    if constexpr (WithSlopes) {
      const Floats weight = freedom * precision * d;
      const Floats pull = all(2) * weight * (integral.merit * e - a) / length;
      store({pull * model.re, pull * model.im}, by_expected, i);
      const Floats misfit = (squares - all(2) * integral.merit * e * a) * precision;
      hn::StoreU(hn::IfThenElseZero(variance > all(least_variance), weight * d * (all(1) - misfit)), tag,
                 by_explained + i);
    }
  }
  return total;
}

HWY_INLINE void add_scaled(Triple& sum, Floats factor, Triple p) {
  sum = {sum.x + factor * p.x, sum.y + factor * p.y, sum.z + factor * p.z};
}

HWY_INLINE Shift total(Triple sum) {
  return {hn::ReduceSum(tag, sum.x), hn::ReduceSum(tag, sum.y), hn::ReduceSum(tag, sum.z)};
}

void look_up_loop(HalfGrid grid, const Linear& to_grid, Points points, Complexes values) {
  for (std::size_t i = 0; i < points.count; i += hn::Lanes(tag)) {
    const Cell cell = cell_around(grid, to_grid, load(points, i));
    const Pair value = bilinear(cell.value, cell.fraction);
    store({value.re, cell.sign * value.im}, values, i);
  }
}

void shift_loop(ConstComplexes values, const Shift& shift, Points points, Complexes sum) {
  for (std::size_t i = 0; i < points.count; i += hn::Lanes(tag)) {
    const Pair term = times(load(values, i), phase_factor(dot(shift, load(points, i))));
    store({load(sum.re, i) + term.re, load(sum.im, i) + term.im}, sum, i);
  }
}

LookUpGradient gradient_loop(HalfGrid grid, const Linear& to_grid, const Shift& shift, Points points,
                             ConstComplexes slope) {
  const Triple zero{all(0), all(0), all(0)};
  std::array<Triple, 4> sums{zero, zero, zero, zero};
  for (std::size_t i = 0; i < points.count; i += hn::Lanes(tag)) {
    const Triple point = load(points, i);
    const Cell cell = cell_around(grid, to_grid, point);
    Pair pull = times(load(slope, i), phase_factor(hn::Neg(dot(shift, point))));
    pull.im = pull.im * cell.sign;
    const Triple mirrored{cell.sign * point.x, cell.sign * point.y, cell.sign * point.z};
    const auto& v = cell.value;
    const Pair low = mix(v[0], v[1], cell.fraction.y);
    const Pair high = mix(v[2], v[3], cell.fraction.y);
    const Pair value = mix(low, high, cell.fraction.x);
    add_scaled(sums[0], dot(pull, minus(high, low)), mirrored);
    add_scaled(sums[1], dot(pull, mix(minus(v[1], v[0]), minus(v[3], v[2]), cell.fraction.x)), mirrored);
    add_scaled(sums[2], dot(pull, bilinear(cell.rise, cell.fraction)), mirrored);
    add_scaled(sums[3], all(two_pi) * (pull.im * value.re - pull.re * value.im), mirrored);
  }
  return {{total(sums[0]), total(sums[1]), total(sums[2])}, total(sums[3])};
}

double gain_loop(Observed observed, ConstComplexes expected, const float* explained) {
  return gain_of<false>(observed, expected, explained, {}, nullptr);
}

double slope_loop(Observed observed, ConstComplexes expected, const float* explained, Complexes by_expected,
                  float* by_explained) {
  return gain_of<true>(observed, expected, explained, by_expected, by_explained);
}

void wigner_loop(const WignerStep* steps, std::size_t step_count, const float* cos_beta, const float* first,
                 std::size_t count, Complexes sums) {
  for (std::size_t i = 0; i < count; i += hn::Lanes(tag)) {
    const Floats cosine = load(cos_beta, i);
    Floats before = all(0);
    Floats d = load(first, i);
    Pair sum{all(0), all(0)};
    for (const WignerStep* step = steps; step != steps + step_count; ++step) {
      sum = {sum.re + all(step->weight_re) * d, sum.im + all(step->weight_im) * d};
      const Floats next =
          hn::MulSub(all(step->slope) * cosine - all(step->offset), d, all(step->back) * before);
      before = d;
      d = next;
    }
    store(sum, sums, i);
  }
}

}  // namespace
}  // namespace harker::place::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker::place {

HWY_EXPORT(look_up_loop);
HWY_EXPORT(shift_loop);
HWY_EXPORT(gradient_loop);
HWY_EXPORT(gain_loop);
HWY_EXPORT(slope_loop);
HWY_EXPORT(wigner_loop);

void look_up(HalfGrid grid, const Linear& to_grid, Points points, Complexes values) {
  HWY_DYNAMIC_DISPATCH(look_up_loop)(grid, to_grid, points, values);
}

void add_shifted(ConstComplexes values, const Shift& shift, Points points, Complexes sum) {
  HWY_DYNAMIC_DISPATCH(shift_loop)(values, shift, points, sum);
}

LookUpGradient look_up_gradient(HalfGrid grid, const Linear& to_grid, const Shift& shift, Points points,
                                ConstComplexes slope) {
  return HWY_DYNAMIC_DISPATCH(gradient_loop)(grid, to_grid, shift, points, slope);
}

double sum_gain(Observed observed, ConstComplexes expected, const float* explained) {
  return HWY_DYNAMIC_DISPATCH(gain_loop)(observed, expected, explained);
}

double sum_gain(Observed observed, ConstComplexes expected, const float* explained, Complexes by_expected,
                float* by_explained) {
  return HWY_DYNAMIC_DISPATCH(slope_loop)(observed, expected, explained, by_expected, by_explained);
}

void sum_wigner_series(const WignerStep* steps, std::size_t step_count, const float* cos_beta,
                       const float* first, std::size_t count, Complexes sums) {
  HWY_DYNAMIC_DISPATCH(wigner_loop)(steps, step_count, cos_beta, first, count, sums);
}

}  // namespace harker::place
#endif
