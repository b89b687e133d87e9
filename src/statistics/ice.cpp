#include "statistics/ice.hpp"

#include <algorithm>
#include <array>

#include "base/units.hpp"
#include "statistics/wilson.hpp"

namespace harker {
namespace {

// The spacings of ice Ih at 100 K (a = 4.497, c = 7.322 A); those of cubic ice are among them.
constexpr std::array ring_spacings{3.895, 3.661, 3.439, 2.667, 2.248, 2.068, 1.947, 1.916,
                                   1.882, 1.719, 1.522, 1.472, 1.443, 1.368, 1.298, 1.260};
// In 1 / d: how far a ring's influence reaches, and the width of the slices in which it is measured.
constexpr double reach = 0.006, slice_width = 0.0005;
constexpr int min_per_slice = 12;

struct Deviation {
  double s = 0;
  double size =
      0;  ///< from the expected intensity, over the spread; clipped, so that it is the many that count
};

struct Slice {
  double s_min = 0, s_max = 0, sum = 0;
  int count = 0;

  [[nodiscard]] bool is_shifted(double by, double sigmas) const {
    return std::abs(sum) > std::max(by * count, sigmas * std::sqrt(count));
  }
};

bool is_near_ring(double s) {
  return std::ranges::any_of(ring_spacings, [&](double d) { return std::abs(s - 1 / d) < reach; });
}

/// Of the reflections near any ring, in order of resolution, from a Wilson model of all the others.
std::vector<Deviation> deviations_near_rings(const MergedData& data) {
  constexpr double clip = 2.5;
  MergedData near{data.cell, data.group}, clear = near;
  for (const MergedReflection& reflection : data.reflections)
    (is_near_ring(1 / data.cell.calculate_d(reflection.hkl)) ? near : clear)
        .reflections.push_back(reflection);
  if (clear.reflections.size() < near.reflections.size() / 2) return {};
  const std::vector<float> expected = expected_intensities(near, fit_wilson(clear));
  std::vector<Deviation> deviations;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const Measurement measured = intensity_or_squared_amplitude(near.reflections[i]);
    const double spread = std::hypot(expected[i], measured.sigma > 0 ? measured.sigma : 0);
    deviations.push_back({1 / data.cell.calculate_d(near.reflections[i].hkl),
                          std::clamp((measured.value - expected[i]) / spread, -clip, clip)});
  }
  std::ranges::stable_sort(deviations, {}, &Deviation::s);
  return deviations;
}

std::vector<Slice> slices_around(const std::vector<Deviation>& deviations, double s) {
  std::vector<Slice> slices;
  for (auto each = std::ranges::lower_bound(deviations, s - reach, {}, &Deviation::s);
       each != deviations.end() && each->s < s + reach; ++each) {
    if (slices.empty() ||
        (slices.back().count >= min_per_slice && each->s > slices.back().s_min + slice_width))
      slices.push_back({each->s});
    slices.back().s_max = each->s;
    slices.back().sum += each->size;
    ++slices.back().count;
  }
  return slices;
}

}  // namespace

std::vector<IceBand> find_ice_bands(const MergedData& data) {
  // A ring must be beyond doubt in one slice; its band then runs between the outermost that are likely
  // biased.
  constexpr double sure_shift = 0.7, sure_sigmas = 5.5, likely_shift = 0.4, likely_sigmas = 2.5;
  const std::vector<Deviation> deviations = deviations_near_rings(data);
  std::vector<IceBand> bands;
  for (const double d : ring_spacings) {
    std::vector<Slice> slices = slices_around(deviations, 1 / d);
    if (std::ranges::none_of(slices,
                             [](const Slice& slice) { return slice.is_shifted(sure_shift, sure_sigmas); }))
      continue;
    std::erase_if(slices, [](const Slice& slice) { return !slice.is_shifted(likely_shift, likely_sigmas); });
    bands.push_back(
        {square(slices.front().s_min - slice_width / 2), square(slices.back().s_max + slice_width / 2)});
  }
  return bands;
}

bool is_in_band(const std::vector<IceBand>& bands, double s2) {
  return std::ranges::any_of(bands,
                             [&](const IceBand& band) { return band.s2_min <= s2 && s2 <= band.s2_max; });
}

}  // namespace harker
