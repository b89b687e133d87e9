#include "statistics/ice.hpp"

#include <algorithm>
#include <array>

#include "base/units.hpp"
#include "compute/bulk.hpp"
#include "statistics/wilson.hpp"

namespace harker {
namespace {

// The spacings of ice Ih at 100 K (a = 4.497, c = 7.322 A); those of cubic ice are among them.
constexpr std::array ring_spacings{3.895, 3.661, 3.439, 2.667, 2.248, 2.068, 1.947, 1.916,
                                   1.882, 1.719, 1.522, 1.472, 1.443, 1.368, 1.298, 1.260};
// In 1 / d: how far a ring's influence reaches, and the width of the slices in which it is measured.
constexpr double reach = 0.006, slice_width = 0.0005;
constexpr int min_per_slice = 12;

struct Point {
  float s = 0;
  Measurement measured;
  float expected = 0;

  /// From an intensity, over the spread; clipped, so that it is the many that count.
  [[nodiscard]] double deviation(double from) const {
    constexpr double clip = 2.5;
    const double spread = std::sqrt(square(from) + (measured.sigma > 0 ? square<double>(measured.sigma) : 0));
    return spread > 0 ? std::clamp((measured.value - from) / spread, -clip, clip) : 0;
  }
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

/// Every reflection, in order of resolution, with a Wilson model of those that are near no ring.
std::vector<Point> points_of(const MergedData& data) {
  const std::vector<MergedReflection>& reflections = data.reflections;
  const MergedData clear{data.cell, data.group, 0,
                         parallel_collect<MergedReflection>(
                             reflections.size(), [&](std::vector<MergedReflection>& found, std::size_t i) {
                               if (!is_near_ring(1 / data.cell.calculate_d(reflections[i].hkl)))
                                 found.push_back(reflections[i]);
                             })};
  if (clear.reflections.size() <= reflections.size() / 3) return {};
  const std::vector<float> expected = expected_intensities(data, fit_wilson(clear));
  std::vector<Point> points = large_vector<Point>(expected.size());
  for_each_index(points.size(), [&](std::size_t i) {
    points[i] = {static_cast<float>(1 / data.cell.calculate_d(reflections[i].hkl)),
                 intensity_or_squared_amplitude(reflections[i]), expected[i]};
  });
  return sorted_by(points, &Point::s);
}

/// Sums of the deviations from `expected(point)`.
template <typename Expected>
std::vector<Slice> slices_around(const std::vector<Point>& points, double s, const Expected& expected) {
  std::vector<Slice> slices;
  for (auto each = std::ranges::lower_bound(points, s - reach, {}, &Point::s);
       each != points.end() && each->s < s + reach; ++each) {
    if (slices.empty() ||
        (slices.back().count >= min_per_slice && each->s > slices.back().s_min + slice_width))
      slices.push_back({each->s});
    slices.back().s_max = each->s;
    slices.back().sum += each->deviation(expected(*each));
    ++slices.back().count;
  }
  return slices;
}

/// The mean intensity of the first few of these that are near no ring; 0 if there are none.
template <typename Iterator>
double level_of(Iterator first, const Iterator& last) {
  constexpr int enough = 300;
  double sum = 0;
  int count = 0;
  for (; first != last && count < enough; ++first)
    if (!is_near_ring(first->s)) sum += first->measured.value, ++count;
  return count > 0 ? std::max(sum / count, 0.0) : 0;
}

/// A ring rises above the reflections on both its sides, or dips below both. A step, as where intensities end
/// abruptly, departs from the Wilson model too, but does neither.
bool stands_out(const std::vector<Point>& points, double s) {
  constexpr double shift = 0.5, sigmas = 4;
  const auto middle = std::ranges::lower_bound(points, s, {}, &Point::s);
  const auto [low, high] =
      std::minmax({level_of(std::reverse_iterator(middle), points.rend()), level_of(middle, points.end())});
  const auto passes = [&](double level, int direction) {
    return std::ranges::any_of(
        slices_around(points, s, [=](const Point&) { return level; }),
        [=](const Slice& slice) { return direction * slice.sum > 0 && slice.is_shifted(shift, sigmas); });
  };
  return passes(high, 1) || passes(low, -1);
}

}  // namespace

std::vector<IceBand> find_ice_bands(const MergedData& data) {
  // A ring must be beyond doubt in one slice; its band then runs between the outermost that are likely
  // biased.
  constexpr double sure_shift = 0.7, sure_sigmas = 5.5, likely_shift = 0.4, likely_sigmas = 2.5;
  const std::vector<Point> points = points_of(data);
  return parallel_collect<IceBand>(
      ring_spacings.size(),
      [&](std::vector<IceBand>& bands, std::size_t ring) {
        const double d = ring_spacings[ring];
        std::vector<Slice> slices =
            slices_around(points, 1 / d, [](const Point& point) { return point.expected; });
        if (std::ranges::none_of(
                slices, [](const Slice& slice) { return slice.is_shifted(sure_shift, sure_sigmas); }) ||
            !stands_out(points, 1 / d))
          return;
        std::erase_if(slices,
                      [](const Slice& slice) { return !slice.is_shifted(likely_shift, likely_sigmas); });
        bands.push_back(
            {square(slices.front().s_min - slice_width / 2), square(slices.back().s_max + slice_width / 2)});
      },
      1);
}

bool is_in_band(const std::vector<IceBand>& bands, double s2) {
  return std::ranges::any_of(bands,
                             [&](const IceBand& band) { return band.s2_min <= s2 && s2 <= band.s2_max; });
}

}  // namespace harker
