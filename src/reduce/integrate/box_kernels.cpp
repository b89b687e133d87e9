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

using Floats = hn::CappedTag<float, widest_vector>;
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
  float* rings = with_room(out.background_rings, area + lanes());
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
    if (!box.rings.empty())
      hn::CompressStore(load(&box.rings[at]), hn::RebindMask(floats, is_background), floats,
                        rings + background_count);
    background_count += hn::CompressStore(sum, is_background, ints, sums + background_count);
  }
  hn::StoreU(hn::Set(ints, -1), ints, index + foreground_count);
  hn::StoreU(hn::Set(ints, INT32_MAX), ints, sums + background_count);
  out.count = static_cast<int>(foreground_count);
  out.stride = (out.count + lanes() - 1) / lanes() * lanes();
  return static_cast<int>(background_count);
}

Background flat_background(const std::int32_t* sums, int count, PixelNoise noise) {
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
    const auto n = static_cast<float>(hn::ReduceSum(ints, kept));
    const float mean = total(sum) / n;
    limit = static_cast<std::int32_t>(std::min(noise.outlier_limit(mean), 2e9F));
    // A background of no counts at all is still uncertain.
    if (hn::ReduceMax(ints, highest) < limit)
      return {mean, 0, std::max(noise.variance(mean), noise.gain / (2 * n)) / n};
  }
}

/// For one frame, from the sums over all of them.
Background estimate_background(const BoxModel& box, const Foreground& foreground, std::size_t count) {
  const auto slices = static_cast<float>(box.slices.size());
  const PixelNoise noise{box.noise.gain, box.noise.pedestal * slices};
  const Background sum =
      box.rings.empty() ? flat_background(foreground.background_sums.data(), static_cast<int>(count), noise)
                        : fit_ringed_background({foreground.background_sums.data(), count},
                                                {foreground.background_rings.data(), count}, noise);
  const float squared = slices * slices;
  return {sum.flat / slices, sum.on_ring / slices, sum.flat_variance / squared, sum.covariance / squared,
          sum.on_ring_variance / squared};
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
float pack_slices(const BoxModel& box, const Background& background, Foreground& out) {
  const int stride = out.stride;
  const int size = stride * static_cast<int>(box.slices.size());
  const std::int32_t* index = out.index.data();
  float* dx = with_room(out.dx, stride);
  float* dy = with_room(out.dy, stride);
  float* rings = with_room(out.rings, stride);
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
    const auto usable = hn::RebindMask(floats, hn::Gt(place, hn::Set(ints, -1)));
    hn::StoreU(box.rings.empty()
                   ? all(0)
                   : hn::MaskedGatherIndex(usable, floats, box.rings.data(), hn::Max(place, hn::Zero(ints))),
               floats, rings + at);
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
      const auto level = hn::MulAdd(all(background.on_ring), load(rings + at), all(background.flat));
      hn::StoreU(hn::IfThenZeroElse(unusable, hn::Sub(counts, level)), floats, signal + at);
    }
    ++norms, widest += stride, profile += stride, signal += stride;
  }
  return total(whole);
}

/// One step of weighted least squares, with the variances that the last estimate implies.
void refit(const BoxModel& box, const Foreground& foreground, const Background& background, BoxFit& fit) {
  const auto by_profile = all(box.noise.gain * std::max(fit.fitted, 0.0F));
  const auto by_ring = all(box.noise.gain * std::max(background.on_ring, 0.0F));
  const int size = foreground.stride * static_cast<int>(box.slices.size());
  auto with_signal = hn::Zero(floats), with_profile = with_signal, with_flat = with_signal,
       with_rings = with_signal;
  for (int pixel = 0; pixel < foreground.stride; pixel += lanes()) {
    const auto rings = load(&foreground.rings[pixel]);
    const auto noise = hn::MulAdd(by_ring, rings, all(fit.noise));
    auto weights = hn::Zero(floats);
    for (int at = pixel; at < size; at += foreground.stride) {
      const auto profile = load(&foreground.profile[at]);
      const auto weighted = hn::Div(profile, hn::MulAdd(by_profile, profile, noise));
      with_signal = hn::MulAdd(weighted, load(&foreground.signal[at]), with_signal);
      with_profile = hn::MulAdd(weighted, profile, with_profile);
      weights = hn::Add(weights, weighted);
    }
    with_flat = hn::Add(with_flat, weights);
    with_rings = hn::MulAdd(weights, rings, with_rings);
  }
  const float variance = 1 / total(with_profile);
  fit.fitted = total(with_signal) * variance;
  fit.fitted_variance =
      variance + background.variance_of_sum(total(with_flat) * variance, total(with_rings) * variance);
}

BoxFit fit(const BoxModel& box, Foreground& foreground) {
  constexpr int fewest_background_pixels = 12;
  const int background_count = classify(box, foreground);
  if (background_count < fewest_background_pixels || foreground.count == 0) return {};
  const auto slices = static_cast<float>(box.slices.size());
  const Background background = estimate_background(box, foreground, background_count);
  const float whole = pack_slices(box, background, foreground);

  const int size = foreground.stride * static_cast<int>(box.slices.size());
  auto signal = hn::Zero(floats), profile = signal, product = signal, profile_squared = signal,
       rings = signal;
  for (int at = 0; at < size; at += lanes()) {
    const auto s = load(&foreground.signal[at]), p = load(&foreground.profile[at]);
    signal = hn::Add(signal, s), profile = hn::Add(profile, p);
    product = hn::MulAdd(s, p, product), profile_squared = hn::MulAdd(p, p, profile_squared);
  }
  BoxFit result{.noise = std::max(box.noise.variance(background.flat),
                                  box.noise.gain / (2 * slices * static_cast<float>(background_count))),
                .pixel_share = total(profile) / whole,
                .summed = total(signal)};
  if (!(result.pixel_share > 0.01F)) return {};
  std::size_t usable = 0;
  for (int at = 0; at < foreground.stride; at += lanes()) {
    usable += hn::CountTrue(ints, hn::Gt(hn::LoadU(ints, &foreground.index[at]), hn::Set(ints, -1)));
    rings = hn::Add(rings, load(&foreground.rings[at]));
  }
  const float voxels = static_cast<float>(usable) * slices;
  const float ring_sum = total(rings) * slices;
  result.summed_variance =
      box.noise.gain * (std::max(result.summed, 0.0F) + std::max(background.on_ring, 0.0F) * ring_sum) +
      voxels * result.noise + background.variance_of_sum(voxels, ring_sum);
  result.fitted = total(product) / total(profile_squared);
  refit(box, foreground, background, result);
  refit(box, foreground, background, result);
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
