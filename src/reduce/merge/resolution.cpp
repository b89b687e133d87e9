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
  const auto crossing_at = [&](std::size_t c) {
    return reach * s2_max * static_cast<double>(crossings - c) / crossings;
  };
  std::vector<double> losses(crossings, INFINITY);
  parallel_for(crossings, [&](std::size_t c) {
    const double crossing = crossing_at(c);
    for (int w = 0; w < widths; ++w) {
      const double width = crossing * narrowest * std::pow(widening, w);
      double loss = 1;
      for (const Point& point : points) {
        const double curve = 1 / (1 + (1 / limiting_cc_half - 1) * std::exp((point.s2 - crossing) / width));
        loss *= 1 + square((point.cc - curve) / point.sigma) / 4;
      }
      losses[c] = std::min(losses[c], loss);
    }
  });
  return crossing_at(std::ranges::min_element(losses) - losses.begin());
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

ResolutionLimit choose_resolution(const GroupedData& scaled) {
  constexpr int shells = 40;
  return choose_resolution(merging_statistics(scaled, 0, shells).shells);
}

double directional_limit(const GroupedData& scaled, const gemmi::Vec3& direction) {
  constexpr double half_angle = radians(20);
  constexpr int shells = 20;
  const gemmi::Mat33& to_cartesian = scaled.data.cell.frac.mat;
  std::vector<gemmi::Vec3> axes;
  for (const gemmi::Op& operation : scaled.data.group->operations().sym_ops)
    axes.push_back(
        to_cartesian.left_multiply(gemmi::rot_as_mat33(operation).left_multiply(direction)).normalized());
  const MergingStatistics cone = merging_statistics(scaled, 0, shells, [&](const gemmi::Miller& hkl) {
    const gemmi::Vec3 s = to_cartesian.left_multiply(gemmi::Vec3(hkl)).normalized();
    return std::ranges::any_of(
        axes, [&](const gemmi::Vec3& axis) { return std::abs(axis.dot(s)) > std::cos(half_angle); });
  });
  if (cone.shells.size() < 2) return 0;
  return std::max(choose_resolution(cone.shells).d_min, cone.overall.d_min);
}

std::optional<AnomalousSignal> anomalous_signal(std::span<const ShellStatistics> shells) {
  constexpr double least_cc = 0.15, beyond_chance = 4;
  double z = 0;
  std::size_t count = 0;
  for (; count < shells.size() && shells[count].cc_anomalous >= least_cc; ++count)
    z += shells[count].anomalous_z;
  if (count == 0 || !(z > beyond_chance * std::sqrt(count))) return std::nullopt;
  AnomalousSignal signal{shells[count - 1].d_min};
  for (std::size_t i = 0; i < count && shells[i].cc_anomalous >= phasing_cc_anomalous; ++i)
    signal.d_phasing = shells[i].d_min;
  return signal;
}

}  // namespace harker
