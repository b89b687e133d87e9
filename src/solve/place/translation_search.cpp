#include "solve/place/translation_search.hpp"

#include <algorithm>
#include <numeric>

#include "base/units.hpp"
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

struct Peak {
  Vector3 point;
  double height;
};

float value_at(const FourierGrid& grid, const Eigen::Array3i& at) {
  const GridSize& n = grid.size();
  return grid.value((at[0] + n[0]) % n[0], (at[1] + n[1]) % n[1], (at[2] + n[2]) % n[2]);
}

/// Moves a local maximum to the top of a parabola along each axis.
std::optional<Peak> peak_at(const FourierGrid& grid, const Eigen::Array3i& at) {
  const float value = grid.value(at[0], at[1], at[2]);
  Peak peak{at.cast<double>(), value};
  for (int axis = 0; axis < 3; ++axis) {
    const Eigen::Array3i step = Eigen::Vector3i::Unit(axis);
    const double below = value_at(grid, at - step);
    const double above = value_at(grid, at + step);
    if (below > value || above > value) return std::nullopt;
    if (const double bend = 2 * value - below - above; bend > 0) {
      peak.point[axis] += (above - below) / (2 * bend);
      peak.height += square(above - below) / (8 * bend);
    }
  }
  return peak;
}

/// Those that come near the highest, highest first.
std::vector<Peak> high_peaks(const FourierGrid& grid) {
  constexpr float share_of_highest = 0.6F;
  const auto [nu, nv, nw] = grid.size();
  Eigen::ArrayXXf highest(nv, nw);
  float top = 0;
  for (int w = 0; w < nw; ++w) {
    for (int v = 0; v < nv; ++v) {
      highest(v, w) = Floats::Map(grid.row(v, w), nu).maxCoeff();
      top = std::max(top, highest(v, w));
    }
  }
  const float least = share_of_highest * top;
  std::vector<Peak> peaks;
  for (int w = 0; w < nw; ++w) {
    for (int v = 0; v < nv; ++v) {
      if (highest(v, w) < least) continue;
      for (int u = 0; u < nu; ++u)
        if (grid.value(u, v, w) >= least)
          if (const std::optional<Peak> peak = peak_at(grid, {u, v, w})) peaks.push_back(*peak);
    }
  }
  std::ranges::stable_sort(peaks, std::greater{}, &Peak::height);
  return peaks;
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
    size_[axis] = repeats[axis] == 0 ? 1 : good_fft_size(sampling * length / reflections.d_min(range));
    to_position_.col(axis) = symmetry.orthogonalise.col(axis) / periods[axis] / size_[axis];
  }

  const Floats weight = question.sigma * range.of(reflections.scale);
  const auto add_term = [&](int mate, int other, const Mate& difference, const Floats& re, const Floats& im) {
    Term& term =
        terms_.emplace_back(Term{mate, other, {}, Floats::Zero(range.count), Floats::Zero(range.count)});
    add_shifted({re.data(), im.data()}, to_shift(difference.shift), reflections.points(range),
                {term.re.data(), term.im.data()});
    const Eigen::Matrix3f to_wave =
        (-(difference.rotation.transpose().array().colwise() / periods)).cast<float>();
    const Eigen::Array3f limit = Eigen::Array3i(size_.data()).cast<float>() / 2;
    term.waves.resize(range.count);
    for (std::size_t i = 0; i < range.count; ++i) {
      const Eigen::Array3f wave =
          to_wave * Eigen::Vector3f(reflections.h[i], reflections.k[i], reflections.l[i]);
      if ((wave.abs() < limit).all() && wave.any()) {
        Eigen::Array<std::int16_t, 3, 1>::Map(term.waves[i].data()) = wave.cast<std::int16_t>();
      } else {
        term.re[i] = term.im[i] = 0;
      }
    }
  };
  const int count = static_cast<int>(symmetry.mates.size());
  for (int i = 0; i < count; ++i) {
    const Mate& mate = symmetry.mates[i];
    if (has_known_part)
      add_term(i, -1, mate, question.slopes.re * weight / 2, -question.slopes.im * weight / 2);
    for (int j = 0; j < i; ++j)
      add_term(i, j, {mate.rotation - symmetry.mates[j].rotation, mate.shift - symmetry.mates[j].shift},
               -question.slopes.explained * weight.square(), Floats::Zero(range.count));
  }
}

double TranslationFunction::cost() const {
  constexpr double per_wave = 4;
  constexpr double per_point = 6;
  return per_point * size_[0] * size_[1] * size_[2] +
         (terms_.empty() ? 0 : per_wave * terms_.size() * terms_[0].waves.size());
}

void TranslationFunction::evaluate(const OrientedBody& body, FourierGrid& grid) const {
  grid.clear();
  Floats re;
  Floats im;
  for (const Term& term : terms_) {
    re = term.re * body.re.col(term.mate) - term.im * body.im.col(term.mate);
    im = term.re * body.im.col(term.mate) + term.im * body.re.col(term.mate);
    for (std::size_t i = 0; i < term.waves.size(); ++i) {
      const float other_re = term.other < 0 ? 1 : body.re(i, term.other);
      const float other_im = term.other < 0 ? 0 : body.im(i, term.other);
      const auto [h, k, l] = term.waves[i];
      grid.add_wave({h, k, l}, {re[i] * other_re + im[i] * other_im, im[i] * other_re - re[i] * other_im});
    }
  }
  grid.to_values();
}

std::vector<Position> likely_positions(const Question& question, const Symmetry& symmetry,
                                       std::span<const Copy> placed, const TranslationFunction& function,
                                       const Matrix3& rotation, const OrientedBody& body, FourierGrid& grid) {
  constexpr std::size_t wanted = 3;
  constexpr int most_tested = 12;
  function.evaluate(body, grid);
  std::vector<Position> positions;
  double last_height = INFINITY;
  int tested = 0;
  for (const Peak& peak : high_peaks(grid)) {
    if (peak.height > last_height * (1 - 1e-4)) continue;  // the same peak about another origin
    last_height = peak.height;
    const Vector3 centre = function.position(peak.point);
    const double clash = clash_of(question.problem, symmetry, {question.body, {rotation, centre}}, placed);
    if (clash <= most_clash)
      positions.push_back(
          {centre,
           gain_of(question.problem.reflections, body.at(symmetry, centre, question.sigma) += question.known),
           clash});
    if (clash_penalty(clash, 0) == 0 || positions.size() == wanted || ++tested == most_tested) break;
  }
  return positions;
}

}  // namespace harker::place
