// The body of fit_box. It is included after box_kernels.hpp and one kind of lanes, once for each instruction
// set and once for the card, so it has no guard.

namespace harker::HARKER_LANES {

HARKER_HOST_DEVICE inline Floats squared_distance(const Ellipse& ellipse, Floats x, Floats y) {
  const Floats dx = x - all(ellipse.x);
  const Floats dy = y - all(ellipse.y);
  return mul_add(dx, mul_add(dx, all(ellipse.xx), dy * all(2 * ellipse.xy)), dy * dy * all(ellipse.yy));
}

HARKER_HOST_DEVICE inline void pixel_centres(Ints index, int width, Floats& x, Floats& y) {
  const Floats along = to_floats(index) + all(0.5F);
  const Floats row = round_down(along * all(1.0F / static_cast<float>(width)));
  x = mul_add(row, all(static_cast<float>(-width)), along);
  y = row + all(0.5F);
}

/// Packs the foreground's indices and the background's sums over the slices. Returns the number of the
/// latter, or 0 for an overload.
HARKER_HOST_DEVICE inline int classify(const BoxModel& box, Foreground& out) {
  const int area = box.width * box.height;
  const Floats edge = all(foreground_sigmas * foreground_sigmas);
  const Ints overload = all(std::min(box.saturation, INT32_MAX / static_cast<int>(box.slices.size())) - 1);
  int foreground_count = 0;
  int background_count = 0;
  for (int at = 0; at < area; at += lanes()) {
    Ints sum = all(0);
    Ints flags = all(0);  // negative if invalid on any slice
    Ints peak = all(0);
    for (const Slice& slice : box.slices) {
      const Ints pixels = load(slice.pixels + at);
      sum = sum + pixels;
      flags = flags | pixels;
      peak = larger(peak, pixels);
    }
    const Ints place = counting_from(at);
    Floats x;
    Floats y;
    pixel_centres(place, box.width, x, y);
    const Floats own = squared_distance(box.outline, x, y);
    Floats nearest_other = edge;
    for (const Ellipse& other : box.neighbours)
      nearest_other = smaller(nearest_other, squared_distance(other, x, y));

    const Mask in_box = less(place, all(area));
    const Mask inside = both(in_box, less(own, edge));
    const Mask overloaded = less(overload, peak);
    if (count(both(inside, overloaded)) > 0) return 0;
    const Mask spoiled = either(negative(flags), less(nearest_other, smaller(own, edge)));
    foreground_count += store_chosen(place ^ all_bits(spoiled), inside, out.index + foreground_count);
    const Mask is_background = but_not(in_box, either(either(inside, spoiled), overloaded));
    if (box.rings != nullptr)
      store_chosen(load(box.rings + at), is_background, out.background_rings + background_count);
    background_count += store_chosen(sum, is_background, out.background_sums + background_count);
  }
  store(all(-1), out.index + foreground_count);
  store(all(INT32_MAX), out.background_sums + background_count);
  share_stores();
  out.count = foreground_count;
  out.stride = (out.count + lanes() - 1) / lanes() * lanes();
  return background_count;
}

HARKER_HOST_DEVICE inline Background flat_background(const std::int32_t* sums, int size, PixelNoise noise) {
  for (std::int32_t limit = INT32_MAX;;) {
    Floats sum = all(0.0F);
    Ints kept = all(0);
    Ints peak = all(0);
    for (int at = 0; at < size; at += lanes()) {
      const Ints values = load(sums + at);
      const Mask keep = less(values, all(limit));
      sum = sum + to_floats(zero_unless(keep, values));
      peak = larger(peak, zero_unless(keep, values));
      kept = kept - all_bits(keep);
    }
    const auto n = static_cast<float>(total(kept));
    const float mean = total(sum) / n;
    limit = static_cast<std::int32_t>(std::min(noise.outlier_limit(mean), 2e9F));
    // A background of no counts at all is still uncertain.
    if (highest(peak) < limit || n == 0)
      return {mean, 0, std::max(noise.variance(mean), noise.gain / (2 * n)) / n};
  }
}

/// For one frame, from the sums over all of them.
HARKER_HOST_DEVICE inline Background estimate_background(const BoxModel& box, const Foreground& foreground,
                                                         int size) {
  const auto slices = static_cast<float>(box.slices.size());
  const PixelNoise noise{box.noise.gain, box.noise.pedestal * slices};
  const Background sum =
      box.rings == nullptr
          ? flat_background(foreground.background_sums, size, noise)
          : fit_ringed_background(foreground.background_sums, foreground.background_rings, size, noise);
  const float squared = slices * slices;
  return {sum.flat / slices, sum.on_ring / slices, sum.flat_variance / squared, sum.covariance / squared,
          sum.on_ring_variance / squared};
}

/// (1 - d / 192)^32 is exp(-d / 6) to within 4% inside the foreground; the mixture is learnt in the same
/// basis. The floor keeps its powers clear of denormal numbers.
HARKER_HOST_DEVICE inline Floats widest_gaussian(Floats distance) {
  Floats value = larger(mul_add(distance, all(-1.0F / 192), all(1.0F)), all(0.81F));
  for (int squaring = 0; squaring < 5; ++squaring) value = value * value;
  return value;
}

/// The three Gaussians are powers of the widest, so one exponential serves them all.
HARKER_HOST_DEVICE inline void narrower_gaussians(Floats widest, Floats& middle, Floats& narrowest) {
  middle = widest * (widest * widest);
  narrowest = middle * middle;
}

HARKER_HOST_DEVICE inline void pack_places(const BoxModel& box, const Foreground& out) {
  for (int at = 0; at < out.stride; at += lanes()) {
    const Ints place = load(out.index + at);
    const Mask unusable = negative(place);
    Floats x;
    Floats y;
    pixel_centres(place ^ all_bits(unusable), box.width, x, y);
    store(choose(less(counting_from(at), all(out.count)), x - all(box.outline.x), all(1e4F)), out.dx + at);
    store(y - all(box.outline.y), out.dy + at);
    store(box.rings == nullptr ? all(0.0F) : zero_where(unusable, gather(box.rings, larger(place, all(0)))),
          out.rings + at);
  }
}

HARKER_HOST_DEVICE inline void sum_moments(const Foreground& foreground, const float* signal,
                                           SliceSums& sums) {
  Floats counts = all(0.0F), by_x = counts, by_y = counts, by_xx = counts, by_xy = counts, by_yy = counts,
         xx = counts, yy = counts;
  for (int at = 0; at < foreground.stride; at += lanes()) {
    const Mask padding = less(all(foreground.count - 1), counting_from(at));
    const Floats x = zero_where(padding, load(foreground.dx + at));
    const Floats y = zero_where(padding, load(foreground.dy + at));
    const Floats s = load(signal + at);
    counts = counts + s, by_x = mul_add(s, x, by_x), by_y = mul_add(s, y, by_y);
    by_xx = mul_add(s * x, x, by_xx), by_xy = mul_add(s * x, y, by_xy), by_yy = mul_add(s * y, y, by_yy);
    xx = mul_add(x, x, xx), yy = mul_add(y, y, yy);
  }
  sums.signal = total(counts);
  sums.first = {total(by_x), total(by_y)};
  sums.second = {total(by_xx), total(by_xy), total(by_yy)};
  sums.leverage = {total(xx), total(yy), static_cast<float>(foreground.count)};
}

HARKER_HOST_DEVICE inline void sum_products(const Foreground& foreground, const float* signal,
                                            const Widths& norms, SliceSums& sums) {
  for (int width = 0; width < width_count; ++width) {
    Floats with_wide = all(0.0F), with_middle = with_wide, with_narrow = with_wide, with_signal = with_wide;
    for (int at = 0; at < foreground.stride; at += lanes()) {
      const Floats wide = zero_where(negative(load(foreground.index + at)), load(foreground.widest + at));
      Floats middle;
      Floats narrowest;
      narrower_gaussians(wide, middle, narrowest);
      const Floats own = (width == 0 ? wide : (width == 1 ? middle : narrowest)) * all(norms[width]);
      with_wide = mul_add(own, wide, with_wide);
      with_middle = mul_add(own, middle, with_middle);
      with_narrow = mul_add(own, narrowest, with_narrow);
      with_signal = mul_add(own, load(signal + at), with_signal);
    }
    sums.overlaps[width] = {total(with_wide) * norms[0], total(with_middle) * norms[1],
                            total(with_narrow) * norms[2]};
    sums.projections[width] = total(with_signal);
  }
}

/// Fills in the signal and the profile. Each Gaussian is normalised over the pixels themselves, which keeps
/// its sum right for a spot no wider than a pixel. Returns the profile's sum, unusable pixels included.
HARKER_HOST_DEVICE inline float pack_slices(const BoxModel& box, const Background& background,
                                            const Foreground& out) {
  const int stride = out.stride;
  Floats whole = all(0.0F);
  for (std::size_t i = 0; i < box.slices.size(); ++i) {
    const Slice slice = box.slices[i];
    float* signal = out.signal + i * stride;
    float* profile = out.profile + i * stride;
    Floats sum_widest = all(0.0F), sum_middle = sum_widest, sum_narrowest = sum_widest;
    Floats middle;
    Floats narrowest;
    for (int at = 0; at < stride; at += lanes()) {
      const Floats wide =
          widest_gaussian(squared_distance(slice.shape, load(out.dx + at), load(out.dy + at)));
      store(wide, out.widest + at);
      narrower_gaussians(wide, middle, narrowest);
      sum_widest = sum_widest + wide, sum_middle = sum_middle + middle,
      sum_narrowest = sum_narrowest + narrowest;
    }
    const Widths norms{1 / total(sum_widest), 1 / total(sum_middle), 1 / total(sum_narrowest)};
    const Floats a = all(slice.mix[0] * norms[0]), b = all(slice.mix[1] * norms[1]),
                 c = all(slice.mix[2] * norms[2]);
    for (int at = 0; at < stride; at += lanes()) {
      const Floats wide = load(out.widest + at);
      narrower_gaussians(wide, middle, narrowest);
      const Floats share = larger(all(0.0F), mul_add(a, wide, mul_add(b, middle, c * narrowest)));
      whole = whole + share;
      const Ints place = load(out.index + at);
      const Floats counts = to_floats(gather(slice.pixels, larger(place, all(0))));
      const Floats level = mul_add(all(background.on_ring), load(out.rings + at), all(background.flat));
      store(zero_where(negative(place), share), profile + at);
      store(zero_where(negative(place), counts - level), signal + at);
    }
    if (box.sums == nullptr) continue;
    sum_moments(out, signal, box.sums[i]);
    sum_products(out, signal, norms, box.sums[i]);
  }
  return total(whole);
}

/// One step of weighted least squares, with the variances that the last estimate implies.
HARKER_HOST_DEVICE inline void refit(const BoxModel& box, const Foreground& foreground,
                                     const Background& background, BoxFit& fit) {
  const Floats by_profile = all(box.noise.gain * std::max(fit.fitted, 0.0F));
  const Floats by_ring = all(box.noise.gain * std::max(background.on_ring, 0.0F));
  const int size = foreground.stride * static_cast<int>(box.slices.size());
  Floats with_signal = all(0.0F), with_profile = with_signal, with_flat = with_signal,
         with_rings = with_signal;
  for (int pixel = 0; pixel < foreground.stride; pixel += lanes()) {
    const Floats rings = load(foreground.rings + pixel);
    const Floats noise = mul_add(by_ring, rings, all(fit.noise));
    Floats weights = all(0.0F);
    for (int at = pixel; at < size; at += foreground.stride) {
      const Floats profile = load(foreground.profile + at);
      const Floats weighted = profile / mul_add(by_profile, profile, noise);
      with_signal = mul_add(weighted, load(foreground.signal + at), with_signal);
      with_profile = mul_add(weighted, profile, with_profile);
      weights = weights + weighted;
    }
    with_flat = with_flat + weights;
    with_rings = mul_add(weights, rings, with_rings);
  }
  const float variance = 1 / total(with_profile);
  fit.fitted = total(with_signal) * variance;
  fit.fitted_variance =
      variance + background.variance_of_sum(total(with_flat) * variance, total(with_rings) * variance);
}

HARKER_HOST_DEVICE inline BoxFit fit_in_lanes(const BoxModel& box, Foreground foreground) {
  constexpr int fewest_background_pixels = 12;
  const int background_count = classify(box, foreground);
  if (background_count < fewest_background_pixels || foreground.count == 0) return {};
  const auto slices = static_cast<float>(box.slices.size());
  const Background background = estimate_background(box, foreground, background_count);
  pack_places(box, foreground);
  const float whole = pack_slices(box, background, foreground);

  const int size = foreground.stride * static_cast<int>(box.slices.size());
  Floats signal = all(0.0F), profile = signal, product = signal, profile_squared = signal, rings = signal;
  for (int at = 0; at < size; at += lanes()) {
    const Floats s = load(foreground.signal + at), p = load(foreground.profile + at);
    signal = signal + s, profile = profile + p;
    product = mul_add(s, p, product), profile_squared = mul_add(p, p, profile_squared);
  }
  BoxFit result{.noise = std::max(box.noise.variance(background.flat),
                                  box.noise.gain / (2 * slices * static_cast<float>(background_count))),
                .pixel_share = total(profile) / whole,
                .summed = total(signal)};
  if (!(result.pixel_share > 0.01F)) return {};
  int usable = foreground.stride;
  for (int at = 0; at < foreground.stride; at += lanes()) {
    usable -= count(negative(load(foreground.index + at)));
    rings = rings + load(foreground.rings + at);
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

}  // namespace harker::HARKER_LANES
