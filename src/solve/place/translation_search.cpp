#include "solve/place/translation_search.hpp"

#include <algorithm>
#include <numeric>

#include "base/units.hpp"
#include "compute/parallel.hpp"
#include "solve/place/device_scene.hpp"
#include "solve/place/packing.hpp"

namespace harker::place {
namespace {

// Grid points for each d_min. Waves reach twice the resolution; beside a known part the shortest matter
// little, and are left out for a smaller grid.
constexpr double first_sampling = 4.05;
constexpr double later_sampling = 3.4;

/// The number of times that the function of a first copy repeats along each axis; 0 where it is constant.
Eigen::Array3i repeats_in_cell(const Symmetry& symmetry) {
  Eigen::Array3i repeats = Eigen::Array3i::Zero();
  for (const Mate& mate : symmetry.mates)
    for (int axis = 0; axis < 3; ++axis)
      for (int row = 0; row < 3; ++row)
        repeats[axis] =
            std::gcd(repeats[axis], static_cast<int>(mate.rotation(row, axis)) - (row == axis ? 1 : 0));
  return repeats;
}

/// Those that come near the highest.
std::vector<Peak> high_peaks(const FourierGrid& grid) {
  const auto [nu, nv, nw] = grid.size();
  Eigen::ArrayXXf highest(nv, nw);
  float top = 0;
  for (int w = 0; w < nw; ++w) {
    for (int v = 0; v < nv; ++v) {
      highest(v, w) = Floats::Map(grid.row(v, w), nu).maxCoeff();
      top = std::max(top, highest(v, w));
    }
  }
  const float least = least_peak_share * top;
  const auto value = [&](int u, int v, int w) { return grid.value(u, v, w); };
  std::vector<Peak> peaks;
  for (int w = 0; w < nw; ++w) {
    for (int v = 0; v < nv; ++v) {
      if (highest(v, w) < least) continue;
      for (int u = 0; u < nu; ++u)
        if (grid.value(u, v, w) >= least)
          if (const std::optional<Peak> peak = peak_at(value, grid.size(), {u, v, w})) peaks.push_back(*peak);
    }
  }
  return peaks;
}

/// The highest peaks at which a copy packs, until one packs well. Their gains are left open.
std::vector<Position> packing_positions(const Problem& problem, const Symmetry& symmetry,
                                        std::span<const Copy> placed, Copy copy,
                                        const TranslationFunction& function, std::vector<Peak> peaks) {
  constexpr std::size_t wanted = 3;
  constexpr int most_tested = 12;
  std::ranges::sort(peaks, std::greater{}, &Peak::height);
  std::vector<Position> positions;
  auto next = peaks.begin();
  for (int tested = 0; tested < most_tested && next != peaks.end() && positions.size() < wanted; ++tested) {
    // Peaks of one height are the same about other origins. Rounding must not choose among them.
    const float lower = next->height * (1 - 1e-4F);
    const auto end =
        std::find_if(next + 1, peaks.end(), [&](const Peak& peak) { return peak.height < lower; });
    const Peak& peak = *std::ranges::min_element(next, end, {}, [](const Peak& tied) {
      return std::array{std::rint(tied.point[0]),
                        std::rint(tied.point[1]),
                        std::rint(tied.point[2]),
                        tied.point[0],
                        tied.point[1],
                        tied.point[2]};
    });
    next = end;
    copy.pose.centre = function.to_position * to_vector(peak.point);
    const double clash = clash_of(problem, symmetry, copy, placed);
    if (clash <= most_clash) positions.push_back({copy.pose.centre, 0, clash});
    if (clash_penalty(clash, 0) == 0) break;
  }
  return positions;
}

using Positions = std::vector<std::vector<Position>>;

Positions positions_on_cpu(const Question& question, const Symmetry& symmetry, std::span<const Copy> placed,
                           const std::vector<Copy>& copies, const TranslationFunction& function) {
  const Problem& problem = question.problem;
  const TranslationWaves waves(function, problem.reflections.points(question.known.range));
  Positions positions(copies.size());
  constexpr std::size_t pieces = 32;
  parallel_chunks(copies.size(), copies.size() / pieces + 1, [&](std::size_t begin, std::size_t end) {
    FourierGrid grid(function.size);
    for (std::size_t i = begin; i < end; ++i) {
      const OrientedBody body(problem, symmetry, question.body, copies[i].pose.rotation,
                              question.known.range);
      waves.evaluate(body, grid);
      positions[i] = packing_positions(problem, symmetry, placed, copies[i], function, high_peaks(grid));
      for (Position& position : positions[i])
        position.gain = gain_of(problem.reflections,
                                body.at(symmetry, position.centre, question.sigma) += question.known);
    }
  });
  return positions;
}

Positions positions_on_device(const Question& question, const Symmetry& symmetry,
                              std::span<const Copy> placed, const std::vector<Copy>& copies,
                              const TranslationFunction& function) {
  const Problem& problem = question.problem;
  Positions positions(copies.size());
  const auto rank = [&](std::size_t first, std::vector<std::vector<Peak>> peaks) {
    parallel_for(peaks.size(), [&](std::size_t i) {
      positions[first + i] =
          packing_positions(problem, symmetry, placed, copies[first + i], function, std::move(peaks[i]));
    });
  };
  device::translation_peaks(*problem.device, problem.scene(question.known.range).points, function,
                            trials_of(problem, symmetry, copies, 1), rank);
  std::vector<Copy> trials;
  for (std::size_t i = 0; i < copies.size(); ++i)
    for (const Position& position : positions[i])
      trials.emplace_back(copies[i]).pose.centre = position.centre;
  const std::vector<double> gains = trial_gains(problem, symmetry, question.known, trials, 1);
  auto gain = gains.begin();
  for (std::vector<Position>& own : positions)
    for (Position& position : own) position.gain = *gain++;
  return positions;
}

}  // namespace

TranslationFunction::TranslationFunction(const Question& question, const Symmetry& symmetry) {
  const Reflections& reflections = question.problem.reflections;
  const Range range = question.known.range;
  const bool has_known_part = question.known.explained.any();
  const Eigen::Array3i repeats = has_known_part ? Eigen::Array3i::Ones() : repeats_in_cell(symmetry);
  const double sampling = has_known_part ? later_sampling : first_sampling;
  const Eigen::Array3d periods = repeats.max(1).cast<double>();
  for (int axis = 0; axis < 3; ++axis) {
    const double length = symmetry.orthogonalise.col(axis).norm() / periods[axis];
    const int if_flat = axis == 0 ? 2 : 1;  // a real FFT halves the first axis
    size[axis] = repeats[axis] == 0 ? if_flat : good_fft_size(sampling * length / reflections.d_min(range));
    to_position.col(axis) = symmetry.orthogonalise.col(axis) / periods[axis] / size[axis];
  }

  const Floats weight = question.sigma * range.of(reflections.scale);
  const Prediction& slopes = question.slopes;
  weights.resize(3 * range.count);
  Floats::Map(weights.data(), weights.size()) << slopes.re * weight / 2, -slopes.im * weight / 2,
      -slopes.explained * weight.square();
  const auto add_term = [&](int mate, int other, const Mate& difference) {
    terms.push_back({mate, other, to_linear(-(difference.rotation.transpose().array().colwise() / periods)),
                     to_shift(difference.shift)});
  };
  for (int i = 0; i < std::ssize(symmetry.mates); ++i) {
    const Mate& mate = symmetry.mates[i];
    if (has_known_part) add_term(i, -1, mate);
    for (int j = 0; j < i; ++j)
      add_term(i, j, {mate.rotation - symmetry.mates[j].rotation, mate.shift - symmetry.mates[j].shift});
  }
}

double TranslationFunction::cost() const {
  constexpr double per_wave = 4;
  constexpr double per_point = 6;
  return per_point * size[0] * size[1] * size[2] + per_wave * terms.size() * weights.size() / 3;
}

TranslationWaves::TranslationWaves(const TranslationTerms& function, Points reflections)
    : lists_(function.terms.size()) {
  const std::size_t count = reflections.count;
  const float* weights = function.weights.data();
  const Floats zeros = Floats::Zero(count);
  parallel_for(lists_.size(), [&](std::size_t index) {
    const CrossTerm& term = function.terms[index];
    List& list = lists_[index] = {term.mate, term.other, {}, zeros, zeros};
    add_shifted(term.other < 0 ? ConstComplexes{weights, weights + count}
                               : ConstComplexes{weights + 2 * count, zeros.data()},
                term.shift, reflections, {list.re.data(), list.im.data()});
    list.waves.resize(count);
    for (std::size_t i = 0; i < count; ++i) {
      if (const auto wave =
              wave_of(term, {reflections.x[i], reflections.y[i], reflections.z[i]}, function.size)) {
        std::ranges::copy(*wave, list.waves[i].begin());
      } else {
        list.re[i] = list.im[i] = 0;
      }
    }
  });
}

void TranslationWaves::evaluate(const OrientedBody& body, FourierGrid& grid) const {
  grid.clear();
  Floats re;
  Floats im;
  for (const List& list : lists_) {
    re = list.re * body.re.col(list.mate) - list.im * body.im.col(list.mate);
    im = list.re * body.im.col(list.mate) + list.im * body.re.col(list.mate);
    for (std::size_t i = 0; i < list.waves.size(); ++i) {
      const float other_re = list.other < 0 ? 1 : body.re(i, list.other);
      const float other_im = list.other < 0 ? 0 : body.im(i, list.other);
      const auto [h, k, l] = list.waves[i];
      grid.add_wave({h, k, l}, {re[i] * other_re + im[i] * other_im, im[i] * other_re - re[i] * other_im});
    }
  }
  grid.to_values();
}

Positions likely_positions(const Question& question, const Symmetry& symmetry, std::span<const Copy> placed,
                           std::span<const Matrix3> rotations) {
  const auto search = question.problem.device != nullptr ? positions_on_device : positions_on_cpu;
  return search(question, symmetry, placed, question.copies_in(rotations),
                TranslationFunction(question, symmetry));
}

}  // namespace harker::place
