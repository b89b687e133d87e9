#include "reduce/merge/resolution.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace harker {
namespace {

struct Point {
  double s2 = 0, cc = 0, sigma = 0;
};

std::vector<Point> points_of(std::span<const ShellStatistics> shells) {
  constexpr std::size_t enough = 20;
  constexpr double curve_error = 0.04;  // no real CC1/2 follows the curve more closely
  std::vector<Point> points;
  for (const ShellStatistics& shell : shells) {
    const bool measured = shell.repeated >= enough && 4 * shell.repeated >= shell.unique;
    const double cc = measured ? shell.cc_half : shell.cc_half_from_sigmas;
    if (shell.unique < enough || std::isnan(cc)) continue;
    points.push_back(
        {(1 / square(shell.d_max) + 1 / square(shell.d_min)) / 2, cc,
         std::hypot(curve_error, (1 - square(cc)) / std::sqrt(measured ? shell.repeated : shell.unique))});
  }
  return points;
}

/// The signal's variance falls exponentially with s2 while the noise's hardly changes, so CC1/2 follows a
/// logistic curve. Its crossing and width are found by exhaustive search under a loss that forgives outliers.
double s2_at_limit(const std::vector<Point>& points, double s2_max) {
  constexpr int crossings = 300, widths = 14;
  constexpr double reach = 1.5, narrowest = 0.02, widening = 1.25;
  double best = INFINITY, best_s2 = 0;
  for (int c = crossings; c > 0; --c) {
    const double crossing = reach * s2_max * c / crossings;
    for (int w = 0; w < widths; ++w) {
      const double width = crossing * narrowest * std::pow(widening, w);
      double loss = 1;
      for (const Point& point : points) {
        const double curve = 1 / (1 + (1 / limiting_cc_half - 1) * std::exp((point.s2 - crossing) / width));
        loss *= 1 + square((point.cc - curve) / point.sigma) / 4;
      }
      if (loss < best) std::tie(best, best_s2) = std::pair(loss, crossing);
    }
  }
  return best_s2;
}

}  // namespace

ResolutionLimit choose_resolution(std::span<const ShellStatistics> shells) {
  constexpr double thin_share = 0.3;  // of the fullest shell's completeness
  if (shells.size() < 2) return {};
  double fullest = 0;
  for (const ShellStatistics& shell : shells) fullest = std::fmax(fullest, shell.completeness);
  const auto last_full = std::find_if(shells.rbegin(), shells.rend(), [&](const ShellStatistics& shell) {
    return shell.completeness >= thin_share * fullest;
  });
  const std::vector<Point> points = points_of(shells);
  const double d_signal =
      points.empty() ? 0 : 1 / std::sqrt(s2_at_limit(points, 1 / square(shells.back().d_min)));
  if (d_signal > last_full->d_min)
    return {std::min(d_signal, shells.front().d_min), ResolutionLimit::Reason::Signal};
  if (last_full != shells.rbegin()) return {last_full->d_min, ResolutionLimit::Reason::Completeness};
  return {};
}

}  // namespace harker
