#include "statistics/tncs.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "base/units.hpp"
#include "compute/bulk.hpp"
#include "compute/fft.hpp"
#include "statistics/normal_equations.hpp"
#include "statistics/wilson.hpp"

namespace harker {
namespace {

// The customary range and height: at this resolution copies that differ by a few degrees still scatter alike.
constexpr double d_max = 10, d_min = 5;
constexpr double min_height = 0.2;
constexpr double min_further_height = 0.08;  // of the other peaks, once one has been found
constexpr double min_length = 15;            // A; nearer peaks are vectors within one molecule
constexpr double min_sigmas = 7;  // of the map's noise, which in a small cell is not far below min_height
constexpr float max_e2 = 10;
constexpr double least_factor = 0.05;  // copies are never so alike that a reflection cannot be there
constexpr std::size_t max_fringes = 4;

/// What one translation adds to the factor on the expected intensities.
struct Fringe {
  static constexpr int parameters = 5;
  gemmi::Vec3 vector;
  double amplitude = 0;
  double fading = 0;  ///< A^2
};

class Fringes {
 public:
  explicit Fringes(const gemmi::SpaceGroup& group) : rotations_(group.operations().sym_ops) {}

  std::vector<Fringe> all;

  /// The factor; with `slopes`, also its derivatives by each fringe's vector, amplitude and fading.
  double factor(const gemmi::Miller& hkl, double s2, Term* slopes = nullptr) const {
    double sum = 1;
    int parameter = 0;
    for (const Fringe& fringe : all) {
      double cosines = 0;
      gemmi::Vec3 sines;
      for (const gemmi::Op& rotation : rotations_) {
        const gemmi::Vec3 mate(rotation.apply_to_hkl(hkl));
        const auto phase = static_cast<float>(2 * pi * mate.dot(fringe.vector));
        cosines += std::cos(phase);
        if (slopes != nullptr) sines += mate * std::sin(phase);
      }
      const double share = std::exp(-fringe.fading * s2) / static_cast<double>(rotations_.size());
      const double term = fringe.amplitude * share * cosines;
      sum += term;
      if (slopes == nullptr) continue;
      const gemmi::Vec3 by_vector = sines * (-2 * pi * fringe.amplitude * share);
      for (const double slope : {by_vector.x, by_vector.y, by_vector.z, share * cosines, -s2 * term}) {
        slopes[parameter] = {parameter, slope};
        ++parameter;
      }
    }
    return sum;
  }

 private:
  std::vector<gemmi::Op> rotations_;
};

/// A reflection over its smooth expectation.
struct Point {
  gemmi::Miller hkl{};
  float s2 = 0, e2 = 0, variance = 0;
  bool centric = false;
};

/// Those that `wanted(s2, row)` chooses, outside the range that solvent upsets.
template <typename Wanted>
std::vector<Point> points_of(const MergedData& data, std::span<const float> expected, const Wanted& wanted) {
  const gemmi::GroupOps operations = data.group->operations();
  return parallel_collect<Point>(expected.size(), [&](std::vector<Point>& points, std::size_t i) {
    const MergedReflection& reflection = data.reflections[i];
    const double s2 = data.cell.calculate_1_d2(reflection.hkl);
    if (s2 < 1 / square(d_max) || !wanted(s2, i)) return;
    const Measurement measured = intensity_or_squared_amplitude(reflection);
    if (measured.present())
      points.push_back({reflection.hkl, static_cast<float>(s2), measured.value / expected[i],
                        measured.sigma > 0 ? square(measured.sigma / expected[i]) : 0,
                        operations.is_reflection_centric(reflection.hkl)});
  });
}

bool is_near_lattice_point(const gemmi::UnitCell& cell, const gemmi::GroupOps& operations,
                           const gemmi::Fractional& place) {
  return std::ranges::any_of(operations.cen_ops, [&](const gemmi::Op::Tran& centring) {
    return cell.distance_sq(place, gemmi::Fractional(gemmi::Vec3(centring) / gemmi::Op::DEN)) <
           square(min_length);
  });
}

/// The highest peak of the Patterson map that `known` does not explain.
std::optional<PseudoTranslation> highest_peak(const MergedData& data, std::span<const float> expected,
                                              const Fringes& known) {
  constexpr double spacing = d_min / 3;
  const gemmi::GroupOps operations = data.group->operations();
  const GridSize size{good_fft_size(data.cell.a / spacing + 2, 6),
                      good_fft_size(data.cell.b / spacing + 2, 6),
                      good_fft_size(data.cell.c / spacing + 2, 6)};
  FourierGrid map(size);
  double origin = 0, variance = 0;
  for (const Point& point :
       points_of(data, expected, [](double s2, std::size_t) { return s2 <= 1 / square(d_min); })) {
    // Less their mean, the coefficients leave no origin peak and no ripples from it or from missing data.
    const float e2 = std::clamp(point.e2, 0.F, max_e2), share = point.centric ? 0.5F : 1;
    const auto excess = static_cast<float>(e2 - known.factor(point.hkl, point.s2));
    for (const gemmi::Op& operation : operations.sym_ops)
      map.add_wave(operation.apply_to_hkl(point.hkl), share * excess);
    origin += 2 * share * e2 * operations.sym_ops.size();
    variance += 2 * share * square(excess) * operations.sym_ops.size();
  }
  if (origin == 0) return std::nullopt;
  map.to_values();
  std::optional<PseudoTranslation> best;
  double least = std::max((known.all.empty() ? min_height : min_further_height) * origin,
                          min_sigmas * std::sqrt(2 * variance));
  for (int w = 0; w <= size[2] / 2; ++w) {
    for (int v = 0; v < size[1]; ++v) {
      for (int u = 0; u < size[0]; ++u) {
        if (map.value(u, v, w) <= least) continue;
        const gemmi::Fractional place(1.0 * u / size[0], 1.0 * v / size[1], 1.0 * w / size[2]);
        if (is_near_lattice_point(data.cell, operations, place)) continue;
        least = map.value(u, v, w);
        best = {place, least / origin};
      }
    }
  }
  return best;
}

/// While peaks are still missing, the troughs of the model are false and must not count for more than the
/// rest.
enum class Weights { Equal, OfModel };

/// One step of quasi-likelihood scoring, damped so that what the points cannot see stays where it is.
void improve(Fringes& fringes, std::span<const Point> points, const gemmi::UnitCell& cell, Weights weights) {
  constexpr double vector_step = 0.5, fading_step = 10;  // A and A^2
  constexpr double least_weighted = 0.2;  // so that a wrong start does not let the troughs decide alone
  constexpr double clip_sigmas = 7;
  constexpr std::size_t chunk = 512;
  const int count = Fringe::parameters * static_cast<int>(fringes.all.size());
  NormalEquations equations =
      parallel_sum(points.size(), chunk, NormalEquations(count), [&](NormalEquations& sum, std::size_t i) {
        const Point& point = points[i];
        std::array<Term, Fringe::parameters * max_fringes> slopes;
        const double factor = fringes.factor(point.hkl, point.s2, slopes.data());
        const double variance = (point.centric ? 2 : 1) *
                                    square(weights == Weights::Equal ? 1 : std::max(factor, least_weighted)) +
                                point.variance;
        const double limit = clip_sigmas * std::sqrt(variance);
        sum.add(std::span(slopes).first(count), std::clamp(point.e2 - factor, -limit, limit), 1 / variance);
      });
  const std::array<double, Fringe::parameters> steps{vector_step / cell.a, vector_step / cell.b,
                                                     vector_step / cell.c, 1, fading_step};
  for (int p = 0; p < count; ++p) equations.matrix(p, p) += 1 / square(steps[p % Fringe::parameters]);
  const Eigen::VectorXd shifts = equations.solve();
  const double* shift = shifts.data();
  for (Fringe& fringe : fringes.all) {
    const auto limited = [&](int p) { return std::clamp(shift[p], -steps[p], steps[p]); };
    fringe.vector += gemmi::Vec3(limited(0), limited(1), limited(2));
    fringe.amplitude = std::max(fringe.amplitude + limited(3), 0.0);
    fringe.fading = std::max(fringe.fading + limited(4), 0.0);
    shift += Fringe::parameters;
  }
}

void fit(Fringes& fringes, std::span<const Point> points, const gemmi::UnitCell& cell, Weights weights) {
  constexpr int steps = 5;
  for (int step = 0; step < steps; ++step) improve(fringes, points, cell, weights);
}

std::vector<Point> sample_to(double s2_limit, const MergedData& data, std::span<const float> expected) {
  constexpr double most_points = 8000;
  const double inside = static_cast<double>(expected.size()) *
                        std::pow(std::min(s2_limit * square(resolution_of(data)), 1.0), 1.5);
  return points_of(data, expected, [&](double s2, std::size_t row) {
    return s2 <= s2_limit && hashed_fraction(row) * inside < most_points;
  });
}

/// Three copies or more in a row add fringes at multiples of the vector, which may be too faint for a peak.
void add_multiples(Fringes& fringes, const MergedData& data, std::span<const Point> points) {
  constexpr double sigmas = 5, least_amplitude = 0.05;
  Fringes trial(*data.group);
  for (int multiple = 2; fringes.all.size() < max_fringes; ++multiple) {
    trial.all = {{fringes.all[0].vector * multiple, 1, fringes.all[0].fading}};
    if (is_near_lattice_point(data.cell, data.group->operations(), gemmi::Fractional(trial.all[0].vector)))
      return;
    double products = 0, squares = 0, chance = 0;
    for (const Point& point : points) {
      const double wave = trial.factor(point.hkl, point.s2) - 1;
      const double product = wave * (std::min(point.e2, max_e2) - fringes.factor(point.hkl, point.s2));
      products += product;
      squares += square(wave);
      chance += square(product);
    }
    if (!(products > std::max(sigmas * std::sqrt(chance), least_amplitude * squares))) return;
    fringes.all.emplace_back(trial.all[0]).amplitude = products / squares;
  }
}

/// Widens the range step by step, since a vector must be right to a fraction of the resolution.
void refine(Fringes& fringes, const MergedData& data, std::span<const float> expected) {
  const int doublings =
      std::max(static_cast<int>(std::ceil(std::log2(square(d_min / resolution_of(data))))), 0);
  for (int step = 0; step <= doublings; ++step)
    fit(fringes, sample_to(std::ldexp(1 / square(d_min), step), data, expected), data.cell, Weights::OfModel);
}

}  // namespace

std::optional<PseudoTranslation> find_pseudo_translation(const MergedData& data,
                                                         std::span<const float> expected) {
  return highest_peak(data, expected, Fringes(*data.group));
}

std::optional<PseudoTranslation> allow_for_pseudo_translation(const MergedData& data,
                                                              std::span<float> expected) {
  // A peak on a special position may be the saddle between two mates, from which no derivative leads away.
  const gemmi::Vec3 nudge = data.cell.frac.mat.multiply(gemmi::Vec3(0.11, 0.17, 0.13));
  Fringes fringes(*data.group);
  std::optional<PseudoTranslation> first;
  while (fringes.all.size() < max_fringes) {
    const std::optional<PseudoTranslation> peak = highest_peak(data, expected, fringes);
    if (!peak) break;
    if (!first) first = peak;
    fringes.all.push_back({gemmi::Vec3(peak->vector) + nudge, peak->height});
    fit(fringes, sample_to(1 / square(d_min), data, expected), data.cell, Weights::Equal);
    const std::vector<Point> points = sample_to(2 / square(d_min), data, expected);
    fit(fringes, points, data.cell, Weights::Equal);
    if (fringes.all.size() == 1) add_multiples(fringes, data, points);
  }
  if (!first) return first;
  refine(fringes, data, expected);
  for_each_index(expected.size(), [&](std::size_t i) {
    const gemmi::Miller& hkl = data.reflections[i].hkl;
    expected[i] *= std::max(fringes.factor(hkl, data.cell.calculate_1_d2(hkl)), least_factor);
  });
  first->vector = gemmi::Fractional(fringes.all.front().vector);
  return first;
}

}  // namespace harker
