#include "reduce/integrate/box_kernels.hpp"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reduce/integrate/box_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, 16>;
using Ints = hn::RebindToSigned<Floats>;
using Vector = hn::Vec<Floats>;
constexpr Floats floats;
constexpr Ints ints;

HWY_INLINE int lanes() { return static_cast<int>(hn::Lanes(floats)); }
HWY_INLINE Vector all(float value) { return hn::Set(floats, value); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(floats, from); }
HWY_INLINE float total(Vector values) { return hn::ReduceSum(floats, values); }

template <typename T>
T* with_room(std::vector<T>& buffer, int count) {
  if (std::ssize(buffer) < count + lanes()) buffer.resize(count + lanes());
  return buffer.data();
}

HWY_INLINE Vector squared_distance(const Ellipse& ellipse, Vector x, Vector y) {
  const auto dx = hn::Sub(x, all(ellipse.x));
  const auto dy = hn::Sub(y, all(ellipse.y));
  return hn::MulAdd(dx, hn::MulAdd(dx, all(ellipse.xx), hn::Mul(dy, all(2 * ellipse.xy))),
                    hn::Mul(hn::Mul(dy, dy), all(ellipse.yy)));
}

HWY_INLINE void pixel_centres(hn::Vec<Ints> index, int width, Vector& x, Vector& y) {
  const auto along = hn::Add(hn::ConvertTo(floats, index), all(0.5F));
  const auto row = hn::Floor(hn::Mul(along, all(1.0F / static_cast<float>(width))));
  x = hn::NegMulAdd(row, all(static_cast<float>(width)), along);
  y = hn::Add(row, all(0.5F));
}

/// Packs the foreground's indices and the background's sums over the slices. Returns the number of the
/// latter, or 0 for an overload.
int classify(const BoxModel& box, Foreground& out) {
  const int area = box.width * box.height;
  std::int32_t* index = with_room(out.index, area + lanes());
  std::int32_t* sums = with_room(out.background_sums, area + lanes());
  const auto edge = all(foreground_sigmas * foreground_sigmas);
  const auto overload =
      hn::Set(ints, std::min<std::int32_t>(box.saturation, INT32_MAX / std::ssize(box.slices)) - 1);
  std::size_t foreground_count = 0;
  std::size_t background_count = 0;
  for (int at = 0; at < area; at += lanes()) {
    auto sum = hn::Zero(ints);
    auto flags = hn::Zero(ints);  // negative if invalid on any slice
    auto highest = hn::Zero(ints);
    for (const Slice& slice : box.slices) {
      const auto pixels = hn::LoadU(ints, slice.pixels + at);
      sum = hn::Add(sum, pixels);
      flags = hn::Or(flags, pixels);
      highest = hn::Max(highest, pixels);
    }
    const auto place = hn::Iota(ints, at);
    Vector x;
    Vector y;
    pixel_centres(place, box.width, x, y);
    const auto own = squared_distance(box.outline, x, y);
    auto nearest_other = edge;
    for (const Ellipse& other : box.neighbours)
      nearest_other = hn::Min(nearest_other, squared_distance(other, x, y));

    const auto in_box = hn::Lt(place, hn::Set(ints, area));
    const auto inside = hn::And(in_box, hn::RebindMask(ints, hn::Lt(own, edge)));
    const auto overloaded = hn::Gt(highest, overload);
    if (!hn::AllFalse(ints, hn::And(inside, overloaded))) return 0;
    const auto spoiled =
        hn::Or(hn::IsNegative(flags), hn::RebindMask(ints, hn::Lt(nearest_other, hn::Min(own, edge))));
    foreground_count += hn::CompressStore(hn::Xor(place, hn::VecFromMask(ints, spoiled)), inside, ints,
                                          index + foreground_count);
    const auto is_background = hn::AndNot(hn::Or(hn::Or(inside, spoiled), overloaded), in_box);
    background_count += hn::CompressStore(sum, is_background, ints, sums + background_count);
  }
  hn::StoreU(hn::Set(ints, -1), ints, index + foreground_count);
  hn::StoreU(hn::Set(ints, INT32_MAX), ints, sums + background_count);
  out.count = static_cast<int>(foreground_count);
  out.stride = (out.count + lanes() - 1) / lanes() * lanes();
  return static_cast<int>(background_count);
}

struct Mean {
  float value = 0;
  int count = 0;
};

Mean mean_without_outliers(const std::int32_t* sums, int count) {
  for (std::int32_t limit = INT32_MAX;;) {
    auto sum = hn::Zero(floats);
    auto kept = hn::Zero(ints);
    auto highest = hn::Zero(ints);
    for (int at = 0; at < count; at += lanes()) {
      const auto values = hn::LoadU(ints, sums + at);
      const auto keep = hn::Lt(values, hn::Set(ints, limit));
      sum = hn::Add(sum, hn::ConvertTo(floats, hn::IfThenElseZero(keep, values)));
      highest = hn::Max(highest, hn::IfThenElseZero(keep, values));
      kept = hn::Sub(kept, hn::VecFromMask(ints, keep));
    }
    const int n = hn::ReduceSum(ints, kept);
    const float mean = total(sum) / static_cast<float>(n);
    limit = static_cast<std::int32_t>(std::min(mean + 4.5F * std::sqrt(mean) + 4, 2e9F));
    if (hn::ReduceMax(ints, highest) < limit) return {mean, n};
  }
}

/// (1 - d / 192)^32 is exp(-d / 6) to within 4% inside the foreground; the mixture is learnt in the same
/// basis. The floor keeps its powers clear of denormal numbers.
HWY_INLINE Vector widest_gaussian(Vector distance) {
  auto value = hn::Max(hn::NegMulAdd(distance, all(1.0F / 192), all(1)), all(0.81F));
  for (int squaring = 0; squaring < 5; ++squaring) value = hn::Mul(value, value);
  return value;
}

/// The three Gaussians are powers of the widest, so one exponential serves them all.
HWY_INLINE void narrower_gaussians(Vector widest, Vector& middle, Vector& narrowest) {
  middle = hn::Mul(widest, hn::Mul(widest, widest));
  narrowest = hn::Mul(middle, middle);
}

/// Fills in the signal and the profile. Each Gaussian is normalised over the pixels themselves, which keeps
/// its sum right for a spot no wider than a pixel. Returns the profile's sum, unusable pixels included.
float pack_slices(const BoxModel& box, float background, Foreground& out) {
  const int stride = out.stride;
  const int size = stride * static_cast<int>(box.slices.size());
  const std::int32_t* index = out.index.data();
  float* dx = with_room(out.dx, stride);
  float* dy = with_room(out.dy, stride);
  float* signal = with_room(out.signal, size);
  float* profile = with_room(out.profile, size);
  float* widest = with_room(out.widest, size);
  Widths* norms = with_room(out.norms, static_cast<int>(box.slices.size()));
  for (int at = 0; at < stride; at += lanes()) {
    const auto place = hn::LoadU(ints, index + at);
    Vector x;
    Vector y;
    pixel_centres(hn::Xor(place, hn::BroadcastSignBit(place)), box.width, x, y);
    const auto real = hn::FirstN(floats, out.count - at);
    hn::StoreU(hn::IfThenElse(real, hn::Sub(x, all(box.outline.x)), all(1e4F)), floats, dx + at);
    hn::StoreU(hn::Sub(y, all(box.outline.y)), floats, dy + at);
  }

  auto whole = hn::Zero(floats);
  for (const Slice& slice : box.slices) {
    auto sum_widest = hn::Zero(floats), sum_middle = sum_widest, sum_narrowest = sum_widest;
    Vector middle;
    Vector narrowest;
    for (int at = 0; at < stride; at += lanes()) {
      const auto wide = widest_gaussian(squared_distance(slice.shape, load(dx + at), load(dy + at)));
      hn::StoreU(wide, floats, widest + at);
      narrower_gaussians(wide, middle, narrowest);
      sum_widest = hn::Add(sum_widest, wide), sum_middle = hn::Add(sum_middle, middle),
      sum_narrowest = hn::Add(sum_narrowest, narrowest);
    }
    *norms = {1 / total(sum_widest), 1 / total(sum_middle), 1 / total(sum_narrowest)};
    const auto a = all(slice.mix[0] * (*norms)[0]), b = all(slice.mix[1] * (*norms)[1]),
               c = all(slice.mix[2] * (*norms)[2]);
    for (int at = 0; at < stride; at += lanes()) {
      const auto wide = load(widest + at);
      narrower_gaussians(wide, middle, narrowest);
      const auto share = hn::Max(all(0), hn::MulAdd(a, wide, hn::MulAdd(b, middle, hn::Mul(c, narrowest))));
      whole = hn::Add(whole, share);
      const auto place = hn::LoadU(ints, index + at);
      const auto unusable = hn::RebindMask(floats, hn::IsNegative(place));
      const auto counts =
          hn::ConvertTo(floats, hn::GatherIndex(ints, slice.pixels, hn::Max(place, hn::Zero(ints))));
      hn::StoreU(hn::IfThenZeroElse(unusable, share), floats, profile + at);
      hn::StoreU(hn::IfThenZeroElse(unusable, hn::Sub(counts, all(background))), floats, signal + at);
    }
    ++norms, widest += stride, profile += stride, signal += stride;
  }
  return total(whole);
}

/// One step of weighted least squares, with the variances that the last estimate implies.
void refit(const Foreground& foreground, int size, float level, float level_variance, BoxFit& fit) {
  const auto intensity = all(std::max(fit.fitted, 0.0F));
  auto with_signal = hn::Zero(floats), with_profile = with_signal, with_level = with_signal;
  for (int at = 0; at < size; at += lanes()) {
    const auto profile = load(&foreground.profile[at]);
    const auto weighted = hn::Div(profile, hn::MulAdd(intensity, profile, all(level)));
    with_signal = hn::MulAdd(weighted, load(&foreground.signal[at]), with_signal);
    with_profile = hn::MulAdd(weighted, profile, with_profile);
    with_level = hn::Add(with_level, weighted);
  }
  const float variance = 1 / total(with_profile);
  const float by_level = total(with_level) * variance;
  fit.fitted = total(with_signal) * variance;
  fit.fitted_variance = variance + by_level * by_level * level_variance;
}

BoxFit fit(const BoxModel& box, Foreground& foreground) {
  constexpr int fewest_background_pixels = 12;
  const int background_count = classify(box, foreground);
  if (background_count < fewest_background_pixels || foreground.count == 0) return {};
  const auto slices = static_cast<float>(box.slices.size());
  const Mean mean = mean_without_outliers(foreground.background_sums.data(), background_count);
  const float voxels = static_cast<float>(mean.count) * slices;
  BoxFit result{.background = mean.value / slices};
  const float whole = pack_slices(box, result.background, foreground);

  const int size = foreground.stride * static_cast<int>(box.slices.size());
  auto signal = hn::Zero(floats), profile = signal, product = signal, profile_squared = signal;
  for (int at = 0; at < size; at += lanes()) {
    const auto s = load(&foreground.signal[at]), p = load(&foreground.profile[at]);
    signal = hn::Add(signal, s), profile = hn::Add(profile, p);
    product = hn::MulAdd(s, p, product), profile_squared = hn::MulAdd(p, p, profile_squared);
  }
  result.pixel_share = total(profile) / whole;
  if (!(result.pixel_share > 0.01F)) return {};
  std::size_t usable = 0;
  for (int at = 0; at < foreground.stride; at += lanes())
    usable += hn::CountTrue(ints, hn::Gt(hn::LoadU(ints, &foreground.index[at]), hn::Set(ints, -1)));

  // A background of no counts at all is still uncertain.
  const float level = std::max(result.background, 0.5F / voxels);
  const float summed_voxels = static_cast<float>(usable) * slices;
  result.summed = total(signal);
  result.summed_variance =
      std::max(result.summed, 0.0F) + summed_voxels * level * (1 + summed_voxels / voxels);
  result.fitted = total(product) / total(profile_squared);
  refit(foreground, size, level, level / voxels, result);
  refit(foreground, size, level, level / voxels, result);
  result.valid = true;
  return result;
}

SliceProducts products(const Foreground& foreground, std::size_t slice) {
  const Widths& norms = foreground.norms[slice];
  SliceProducts result;
  for (int width = 0; width < width_count; ++width) {
    auto with_wide = hn::Zero(floats), with_middle = with_wide, with_narrow = with_wide,
         with_signal = with_wide;
    for (int at = 0; at < foreground.stride; at += lanes()) {
      const auto unusable = hn::RebindMask(floats, hn::IsNegative(hn::LoadU(ints, &foreground.index[at])));
      const auto wide =
          hn::IfThenZeroElse(unusable, load(&foreground.widest[slice * foreground.stride + at]));
      Vector middle;
      Vector narrowest;
      narrower_gaussians(wide, middle, narrowest);
      const auto own = hn::Mul(width == 0 ? wide : (width == 1 ? middle : narrowest), all(norms[width]));
      with_wide = hn::MulAdd(own, wide, with_wide);
      with_middle = hn::MulAdd(own, middle, with_middle);
      with_narrow = hn::MulAdd(own, narrowest, with_narrow);
      with_signal = hn::MulAdd(own, load(&foreground.signal[slice * foreground.stride + at]), with_signal);
    }
    result.gaussians[width] = {total(with_wide) * norms[0], total(with_middle) * norms[1],
                               total(with_narrow) * norms[2]};
    result.signal[width] = total(with_signal);
  }
  return result;
}

}  // namespace
}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(fit);
HWY_EXPORT(products);

BoxFit fit_box(const BoxModel& box, Foreground& foreground) {
  return HWY_DYNAMIC_DISPATCH(fit)(box, foreground);
}

SliceProducts slice_products(const Foreground& foreground, std::size_t slice) {
  return HWY_DYNAMIC_DISPATCH(products)(foreground, slice);
}

}  // namespace harker
#endif
