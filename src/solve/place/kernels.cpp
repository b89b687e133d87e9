#include "solve/place/kernels.hpp"

#include "base/units.hpp"
#include "solve/scattering/bessel_series.hpp"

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
using Floats = hn::Vec<Tag>;
using Mask = hn::Mask<Tag>;
using Offsets = std::array<std::int32_t, block>;
constexpr Tag tag;

#define HARKER_LANE_FUNCTION HWY_INLINE

HWY_INLINE Floats all(float value) { return hn::Set(tag, value); }
HWY_INLINE Floats choose(Mask mask, Floats yes, Floats no) { return hn::IfThenElse(mask, yes, no); }
HWY_INLINE Mask either(Mask a, Mask b) { return hn::Or(a, b); }
HWY_INLINE Floats larger(Floats a, Floats b) { return hn::Max(a, b); }
HWY_INLINE Floats root(Floats x) { return hn::Sqrt(x); }
HWY_INLINE Floats exponential(Floats x) { return hn::Exp(tag, x); }
HWY_INLINE Floats logarithm(Floats x) { return hn::Log(tag, x); }
HWY_INLINE Floats nearest_whole(Floats x) { return hn::Round(x); }
HWY_INLINE Floats whole_below(Floats x) { return hn::Floor(x); }
HWY_INLINE Floats sign_of(Floats x) { return hn::CopySign(all(1), x); }

HWY_INLINE Offsets offsets_in(HalfGrid grid, Floats plane, Floats within) {
  const hn::RebindToSigned<Tag> ints;
  Offsets offsets;
  hn::StoreU(hn::ConvertTo(ints, plane) * hn::Set(ints, grid.stride_x) + hn::ConvertTo(ints, within), ints,
             offsets.data());
  return offsets;
}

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
HWY_INLINE std::array<Floats, 4> load_neighbours(const float* row, const Offsets& offsets) {
  const Floats a = load_quads(tag, row, offsets.data());
  const Floats b = load_quads(tag, row, offsets.data() + 1);
  const Floats c = load_quads(tag, row, offsets.data() + 2);
  const Floats d = load_quads(tag, row, offsets.data() + 3);
  const Floats low_even = hn::InterleaveLower(tag, a, c);
  const Floats low_odd = hn::InterleaveLower(tag, b, d);
  const Floats high_even = hn::InterleaveUpper(tag, a, c);
  const Floats high_odd = hn::InterleaveUpper(tag, b, d);
  return {hn::InterleaveLower(tag, low_even, low_odd), hn::InterleaveUpper(tag, low_even, low_odd),
          hn::InterleaveLower(tag, high_even, high_odd), hn::InterleaveUpper(tag, high_even, high_odd)};
}

#include "solve/place/lane_math.hpp"

HWY_INLINE Floats load(const float* values, std::size_t i) { return hn::LoadU(tag, values + i); }
HWY_INLINE Pair load(ConstComplexes values, std::size_t i) {
  return {load(values.re, i), load(values.im, i)};
}
HWY_INLINE Triple load(Points p, std::size_t i) { return {load(p.x, i), load(p.y, i), load(p.z, i)}; }

HWY_INLINE void store(Pair value, Complexes values, std::size_t i) {
  hn::StoreU(value.re, tag, values.re + i);
  hn::StoreU(value.im, tag, values.im + i);
}

template <bool WithSlopes>
HWY_INLINE double gain_of(Observed observed, ConstComplexes expected, const float* explained,
                          Complexes by_expected, float* by_explained) {
  double total = 0;
  for (std::size_t i = 0; i < observed.count; i += hn::Lanes(tag)) {
    const Gain gain = gain_at(load(observed.e, i), load(observed.d_obs, i), load(observed.freedom, i),
                              load(expected, i), load(explained, i));
    total += hn::ReduceSum(tag, gain.value);
    if constexpr (WithSlopes) {
      store(gain.by_expected, by_expected, i);
      hn::StoreU(gain.by_explained, tag, by_explained + i);
    }
  }
  return total;
}

HWY_INLINE Shift total(Triple sum) {
  return {hn::ReduceSum(tag, sum.x), hn::ReduceSum(tag, sum.y), hn::ReduceSum(tag, sum.z)};
}

void look_up_loop(HalfGrid grid, const Linear& to_grid, Points points, Complexes values) {
  for (std::size_t i = 0; i < points.count; i += hn::Lanes(tag))
    store(value_at(grid, to_grid, load(points, i)), values, i);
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
    const Pull pull = pull_at(grid, to_grid, shift, point, load(slope, i));
    HWY_UNROLL(4)
    for (int row = 0; row < 4; ++row)
      sums[row] = {sums[row].x + pull.by[row] * point.x, sums[row].y + pull.by[row] * point.y,
                   sums[row].z + pull.by[row] * point.z};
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
  for (std::size_t i = 0; i < count; i += hn::Lanes(tag))
    store(wigner_series(steps, step_count, load(cos_beta, i), load(first, i)), sums, i);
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
