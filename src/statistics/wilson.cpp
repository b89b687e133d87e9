#include "statistics/wilson.hpp"

#include <algorithm>
#include <array>

#include "base/hash.hpp"
#include "base/units.hpp"
#include "compute/bulk.hpp"
#include "statistics/normal_equations.hpp"

namespace harker {
namespace {

constexpr int tensor_terms = 5;  // of a traceless symmetric tensor
constexpr int max_knots = 24;
constexpr double max_points = 1000 * max_knots;
constexpr std::size_t min_per_knot = 80;  // fixes a mean intensity to about a tenth
constexpr double bend_sigma = 0.3;       // of the log intensity from knot to knot; holds where data are noise
constexpr double anisotropy_sigma = 50;  // A^2; only keeps forbidden and unmeasured directions at zero
constexpr double clip_sigmas = 7;        // an acentric E^2 of 8, which one in 3,000 exceeds
constexpr std::size_t chunk = 1024;

using Tensors = std::array<gemmi::SMat33<double>, tensor_terms>;

struct Place {
  int knot = 0;
  double fraction = 0;  ///< of the way to the next knot
};

struct Point {
  double s2 = 0;
  float intensity = 0;  ///< over epsilon
  float variance = 0;
  float spread = 1;  ///< Wilson's variance over the squared mean: 2 if centric
  Place place;
  std::array<float, tensor_terms> shape{};
};

Place locate(const std::vector<double>& knots, double s2) {
  const auto knot = std::lower_bound(knots.begin() + 1, knots.end() - 1, s2) - 1;
  return {static_cast<int>(knot - knots.begin()), (s2 - knot[0]) / (knot[1] - knot[0])};
}

/// A basis of traceless tensors, each averaged over the point group.
Tensors allowed_tensors(const gemmi::UnitCell& cell, const gemmi::GroupOps& operations) {
  const Tensors general{{{1, -1, 0, 0, 0, 0},
                         {0.5, 0.5, -1, 0, 0, 0},
                         {0, 0, 0, 1, 0, 0},
                         {0, 0, 0, 0, 1, 0},
                         {0, 0, 0, 0, 0, 1}}};
  Tensors allowed{};
  const double share = 1.0 / operations.sym_ops.size();
  for (const gemmi::Op& operation : operations.sym_ops) {
    const gemmi::Mat33 rotation = cell.op_as_transform(operation).mat;
    for (int i = 0; i < tensor_terms; ++i)
      allowed[i] = allowed[i] + general[i].transformed_by(rotation).scaled(share);
  }
  return allowed;
}

std::vector<Point> collect_points(const MergedData& data, const gemmi::GroupOps& operations,
                                  const Tensors& tensors) {
  // Thinning by 1 / s2 leaves the knots equal numbers.
  const double s2_all_kept = max_points / (3 * square(resolution_of(data)) * data.reflections.size());
  const std::vector<Point> found = parallel_collect<Point>(
      data.reflections.size(),
      [&](std::vector<Point>& points, std::size_t row) {
        const MergedReflection& reflection = data.reflections[row];
        const gemmi::Vec3 s = data.cell.frac.mat.left_multiply(gemmi::Vec3(reflection.hkl));
        if (hashed_fraction(row) * s.length_sq() > s2_all_kept) return;
        const Measurement measured = intensity_or_squared_amplitude(reflection);
        if (!measured.present() || operations.is_systematically_absent(reflection.hkl)) return;
        const float epsilon = operations.epsilon_factor_without_centering(reflection.hkl);
        Point point{s.length_sq(), measured.value / epsilon,
                    measured.sigma > 0 ? square(measured.sigma / epsilon) : 0,
                    operations.is_reflection_centric(reflection.hkl) ? 2.F : 1.F};
        for (int i = 0; i < tensor_terms; ++i) point.shape[i] = -0.5 * tensors[i].r_u_r(s);
        points.push_back(point);
      },
      chunk);
  return sorted_by(found, &Point::s2);
}

/// Evenly spaced in 1 / d, except where reflections are too few. There are at least two.
std::vector<double> choose_knots(const std::vector<Point>& points) {
  const double step = (std::sqrt(points.back().s2) - std::sqrt(points.front().s2)) / (max_knots - 1);
  std::vector<double> knots{points.front().s2};
  for (std::size_t i = 0, previous = 0; i + min_per_knot < points.size(); ++i) {
    const double s = std::sqrt(points[i].s2);
    if (i < previous + min_per_knot || s <= std::sqrt(knots.back()) + step) continue;
    if (s + step / 2 > std::sqrt(points.back().s2)) break;
    knots.push_back(points[i].s2);
    previous = i;
  }
  knots.push_back(std::max(points.back().s2, 1.01 * knots.back()));
  return knots;
}

/// The mean of the logarithm of |I| + sigma around each knot: positive, and unmoved by a few wild values.
Eigen::VectorXd starting_values(const std::vector<Point>& points, int knots) {
  Eigen::VectorXd values = Eigen::VectorXd::Zero(knots + tensor_terms);
  std::vector<int> counts(knots);
  for (const Point& point : points) {
    const double size = std::abs(point.intensity) + std::sqrt(point.variance);
    if (size == 0) continue;
    for (const int knot : {point.place.knot, point.place.knot + 1}) {
      values[knot] += std::log(size) + std::numbers::egamma;
      ++counts[knot];
    }
  }
  for (int knot = 0; knot < knots; ++knot) values[knot] /= std::max(counts[knot], 1);
  return values;
}

/// One step of quasi-likelihood scoring: an intensity scatters by Wilson's variance plus that of its error.
NormalEquations scoring_step(const std::vector<Point>& points, const std::vector<double>& knots,
                             const Eigen::VectorXd& values) {
  const int count = static_cast<int>(knots.size());
  NormalEquations equations = parallel_sum(
      points.size(), chunk, NormalEquations(count + tensor_terms), [&](NormalEquations& sum, std::size_t i) {
        const Point& point = points[i];
        std::array<Term, 2 + tensor_terms> terms{
            {{point.place.knot, 1 - point.place.fraction}, {point.place.knot + 1, point.place.fraction}}};
        for (int t = 0; t < tensor_terms; ++t) terms[2 + t] = {count + t, point.shape[t]};
        double logarithm = 0;
        for (const Term& term : terms) logarithm += term.slope * values[term.parameter];
        const double mean = std::exp(logarithm);
        const double variance = point.spread + point.variance / square(mean);
        const double limit = clip_sigmas * std::sqrt(variance);
        sum.add(terms, std::clamp(point.intensity / mean - 1, -limit, limit), 1 / variance);
      });
  for (int k = 1; k + 1 < count; ++k) {
    const double along = (knots[k] - knots[k - 1]) / (knots[k + 1] - knots[k - 1]);
    equations.restrain({{k - 1, 1 - along}, {k, -1}, {k + 1, along}}, values, bend_sigma / 2);
  }
  for (int t = 0; t < tensor_terms; ++t) equations.restrain({{count + t, 1}}, values, anisotropy_sigma);
  return equations;
}

}  // namespace

double WilsonModel::isotropic_intensity(double s2) const {
  const Place place = locate(knots_s2, s2);
  return std::exp(std::lerp(log_intensity[place.knot], log_intensity[place.knot + 1], place.fraction));
}

double WilsonModel::mean_intensity(const gemmi::Miller& hkl) const {
  const gemmi::Vec3 s = reciprocal_basis.multiply(gemmi::Vec3(hkl));
  return isotropic_intensity(s.length_sq()) * std::exp(-0.5 * anisotropy.r_u_r(s));
}

Measurement intensity_or_squared_amplitude(const MergedReflection& reflection) {
  if (reflection.intensity.mean.present()) return reflection.intensity.mean;
  return {square(reflection.amplitude.mean.value), 0};
}

WilsonModel fit_wilson(const MergedData& data) {
  constexpr int max_steps = 30;
  constexpr double settled = 0.01;  // change of a log intensity
  const gemmi::GroupOps operations = data.group->operations();
  const Tensors tensors = allowed_tensors(data.cell, operations);
  std::vector<Point> points = collect_points(data, operations, tensors);
  WilsonModel model{data.cell.frac.mat.transpose(), {0, 1}, {0, 0}};
  if (points.empty()) return model;

  model.knots_s2 = choose_knots(points);
  const int knots = static_cast<int>(model.knots_s2.size());
  for_each_index(points.size(),
                 [&](std::size_t i) { points[i].place = locate(model.knots_s2, points[i].s2); });
  Eigen::VectorXd values = starting_values(points, knots);
  Eigen::MatrixXd covariance;
  for (int step = 0; step < max_steps; ++step) {
    const NormalEquations equations = scoring_step(points, model.knots_s2, values);
    covariance = equations.inverse();
    const Eigen::VectorXd shift = covariance * equations.vector;
    const double largest = std::max(shift.head(knots).cwiseAbs().maxCoeff(),
                                    shift.tail(tensor_terms).cwiseAbs().maxCoeff() * points.back().s2 / 2);
    values += shift / std::max(largest, 1.0);
    if (largest < settled) break;
  }
  model.log_intensity.assign(values.data(), values.data() + knots);
  Eigen::Matrix<double, 6, tensor_terms> elements;
  for (int t = 0; t < tensor_terms; ++t) {
    model.anisotropy = model.anisotropy + tensors[t].scaled(values[knots + t]);
    std::ranges::copy(tensors[t].elements_pdb(), elements.col(t).begin());
  }
  const auto of_terms = covariance.bottomRightCorner<tensor_terms, tensor_terms>();
  model.anisotropy_error = std::sqrt((elements * of_terms * elements.transpose()).diagonal().maxCoeff());
  return model;
}

std::vector<float> expected_intensities(const MergedData& data, const WilsonModel& model) {
  const gemmi::GroupOps operations = data.group->operations();
  std::vector<float> expected(data.reflections.size());
  parallel_chunks(expected.size(), chunk, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      const gemmi::Miller& hkl = data.reflections[i].hkl;
      expected[i] = operations.epsilon_factor_without_centering(hkl) * model.mean_intensity(hkl);
    }
  });
  return expected;
}

}  // namespace harker
