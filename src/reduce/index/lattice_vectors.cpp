#include "reduce/index/lattice_vectors.hpp"

#include <algorithm>
#include <bit>
#include <complex>

#include "base/units.hpp"
#include "compute/fft.hpp"
#include "compute/parallel.hpp"

namespace harker {
namespace {

using PointRows = Eigen::Matrix<float, Eigen::Dynamic, 3>;

constexpr double shortest_edge = 2.5;

struct Scored {
  LatticeVector vector;
  double score = 0;
};

/// The strongest period among the projections on one direction, of any length or near one of `edges`.
Scored strongest_period(const PointRows& points, const Vector3& direction, double radius, int bins,
                        std::span<const double> edges) {
  thread_local Eigen::ArrayXf projections;
  thread_local std::vector<float> histogram;
  projections = points * direction.cast<float>();
  histogram.assign(bins, 0);
  const auto per_bin = static_cast<float>((bins - 1) / (2 * radius));
  for (const float projection : projections)
    ++histogram[static_cast<int>(projection * per_bin + bins / 2.0F)];
  const std::vector<Complex> spectrum = real_fft(histogram);

  // Periods longer than the cloud of points is wide show its outline and not the lattice.
  const double width = std::sqrt((projections - projections.mean()).square().mean()) + 1e-9;
  const double length_per_wave = per_bin / bins;
  const double first = std::max(shortest_edge, 1 / width) / length_per_wave;
  Scored best;
  const auto look_between = [&](double low, double high) {
    low = std::max(low, first);
    high = std::min(high, bins / 4.0);
    if (low >= high) return;
    const auto peak =
        std::max_element(spectrum.begin() + static_cast<int>(low),
                         spectrum.begin() + static_cast<int>(std::ceil(high)), [](Complex a, Complex b) {
                           return square(a.real()) + square(a.imag()) < square(b.real()) + square(b.imag());
                         });
    if (const double height = std::abs(*peak); height > best.score)
      best = {{direction * static_cast<double>(peak - spectrum.begin()) * length_per_wave}, height};
  };
  if (edges.empty()) look_between(0, INFINITY);
  for (const double edge : edges)
    look_between((1 - edge_tolerance) * edge / length_per_wave,
                 (1 + edge_tolerance) * edge / length_per_wave + 1);
  return best;
}

std::vector<Scored> scan_hemisphere(std::span<const Vector3> points, double radius, double spacing,
                                    std::span<const double> edges) {
  PointRows rows(points.size(), 3);
  for (std::size_t i = 0; i < points.size(); ++i)
    rows.row(static_cast<Eigen::Index>(i)) = points[i].cast<float>();
  // An edge that points along the beam hides from the neighbour distance, so the search goes well beyond it.
  const double longest = edges.empty() ? std::max(2.5 / spacing, 30.0) : 1.2 * std::ranges::max(edges);
  const auto bins =
      static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::clamp(8 * longest * radius, 64.0, 1024.0))));
  const double step = std::clamp(0.7 * (edges.empty() ? spacing : 1 / longest) / radius, 0.016, 0.03);
  std::vector<Scored> peaks(static_cast<std::size_t>(2 * pi / square(step)));
  parallel_chunks(peaks.size(), 64, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      // A Fibonacci spiral covers the hemisphere evenly.
      const double z = (static_cast<double>(i) + 0.5) / static_cast<double>(peaks.size());
      const std::complex<double> around =
          std::polar(std::sqrt(1 - z * z), 2 * pi * std::numbers::phi * static_cast<double>(i));
      peaks[i] = strongest_period(rows, {around.real(), around.imag(), z}, radius, bins, edges);
    }
  });
  return peaks;
}

LatticeVector with_best_offset(const Vector3& direct, std::span<const Vector3> points) {
  const LatticeVector vector{direct};
  std::complex<float> wave = 0;
  for (const Vector3& point : points)
    wave += std::polar(1.0F, static_cast<float>(2 * pi * vector.error(point)));
  return {direct, std::arg(wave) / (2 * pi)};
}

/// Least squares on the points that lie near its planes. Scores the excess of such points over chance.
Scored refine(const Vector3& direct, std::span<const Vector3> points) {
  LatticeVector vector = with_best_offset(direct, points);
  for (const double tolerance : {0.4, 0.35, 0.3, 0.25, 0.25}) {
    Eigen::Matrix4d normal = 1e-9 * Eigen::Matrix4d::Identity();
    Eigen::Vector4d right = Eigen::Vector4d::Zero();
    for (const Vector3& point : points) {
      const double error = vector.error(point);
      const Eigen::Vector4d terms = point.homogeneous();
      const Eigen::Vector4d weighted = terms * std::max(0.0, 1 - square(error / tolerance));
      normal += weighted * terms.transpose();
      right += weighted * error;
    }
    const Eigen::Vector4d change = normal.inverse() * right;
    if (!change.allFinite()) return {};
    vector = {vector.direct - change.head<3>(), vector.offset + change[3]};
  }
  // A vector along which the points hardly spread fits them all without being periodic.
  constexpr double close = 0.15;
  Eigen::ArrayXd phases(points.size());
  for (std::size_t i = 0; i < points.size(); ++i)
    phases[static_cast<Eigen::Index>(i)] = vector.phase(points[i]);
  if ((phases - phases.mean()).square().mean() < square(0.7)) return {};
  return {vector, ((phases - phases.rint()).abs() < close).cast<double>().mean() - 2 * close};
}

/// The best few, leaving out any that `repeats` one that is kept.
template <typename Repeats>
std::vector<Scored> best_distinct(std::vector<Scored> all, std::size_t count, const Repeats& repeats) {
  std::ranges::stable_sort(all, std::greater(), &Scored::score);
  std::vector<Scored> kept;
  for (const Scored& next : all) {
    if (kept.size() == count || !(next.score > 0)) break;
    if (std::ranges::none_of(
            kept, [&](const Scored& each) { return repeats(next.vector.direct, each.vector.direct); }))
      kept.push_back(next);
  }
  return kept;
}

}  // namespace

PointSet LatticeVector::points_near(std::span<const Vector3> points) const {
  PointSet near;
  for (std::size_t i = 0; i < std::min(points.size(), near.size()); ++i)
    near[i] = std::abs(error(points[i])) < 0.2;
  return near;
}

LatticeVector fit_vector(const Vector3& direct, std::span<const Vector3> points) {
  const Scored found = refine(direct, points);
  return found.score > 0 && found.vector.direct.isApprox(direct, edge_tolerance)
             ? found.vector
             : with_best_offset(direct, points);
}

double neighbour_distance(std::span<const Vector3> points, double resolvable) {
  constexpr std::size_t samples = 300;
  const std::size_t stride = points.size() / samples + 1;
  std::vector<double> nearest((points.size() + stride - 1) / stride, INFINITY);
  parallel_for(nearest.size(), [&](std::size_t i) {
    for (const Vector3& other : points) {
      const double squared = (other - points[i * stride]).squaredNorm();
      if (squared > square(resolvable)) nearest[i] = std::min(nearest[i], squared);
    }
  });
  std::ranges::sort(nearest);
  return std::sqrt(nearest[nearest.size() / 5]);
}

std::vector<LatticeVector> find_lattice_vectors(std::span<const Vector3> points, double spacing,
                                                std::span<const double> edges) {
  const double radius = std::ranges::max(points, {}, &Vector3::squaredNorm).norm();
  std::vector<Scored> peaks = best_distinct(
      scan_hemisphere(points, radius, spacing, edges), 160, [&](const Vector3& a, const Vector3& b) {
        return std::min((a - b).squaredNorm(), (a + b).squaredNorm()) < square(1.5 / radius);
      });
  parallel_for(peaks.size(), [&](std::size_t i) {
    const Scored found = refine(peaks[i].vector.direct, points);
    peaks[i] = found;
  });

  // Of two vectors in line the one that fits more points stays: the shorter, unless weak reflections lie
  // between.
  peaks = best_distinct(peaks, 50, [&](const Vector3& a, const Vector3& b) {
    return a.normalized().cross(b.normalized()).norm() < radians(1) && a.norm() > 0.9 * b.norm() &&
           (edges.empty() || 0.9 * a.norm() < b.norm());
  });
  std::vector<LatticeVector> vectors;
  for (const Scored& peak : peaks)
    if (peak.score > 0.2 * peaks.front().score) vectors.push_back(peak.vector);
  return vectors;
}

}  // namespace harker
