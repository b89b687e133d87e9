#include "solve/place/rigid_body.hpp"

#include "base/units.hpp"
#include "compute/parallel.hpp"
#include "solve/place/device_scene.hpp"

namespace harker::place {
namespace {

using Parameters = Eigen::VectorXd;

// Each copy has a turn in its own frame, a shift, and the logarithms of the changes in its fraction and rmsd.
constexpr int turn = 0;
constexpr int shift = 3;
constexpr int log_fraction = 6;
constexpr int log_rmsd = 7;
constexpr int per_copy = 8;
using CopyGradient = Eigen::Vector<double, per_copy>;

// Log-normal priors keep the quality of a weak copy near that of ordinary models.
constexpr Likeness usual{0.65, 0.7};
constexpr double log_fraction_sigma = 0.6;
constexpr double log_rmsd_sigma = 0.4;

struct Score {
  double llg = 0;
  double value = 0;  ///< with the priors
  Parameters gradient;

  Score& operator+=(const Score& other) {
    llg += other.llg;
    gradient += other.gradient;
    return *this;
  }
};

class Target {
 public:
  Target(const Problem& problem, const Symmetry& symmetry, const Prediction& known,
         std::span<const Copy> start)
      : problem_(problem), symmetry_(symmetry), known_(known), start_(start.begin(), start.end()) {
    if (problem.device != nullptr) scene_.emplace(problem, known);
  }

  [[nodiscard]] std::vector<Copy> copies_at(const Parameters& x) const {
    std::vector<Copy> copies = start_;
    for (std::size_t i = 0; i < copies.size(); ++i) {
      const double* own = &x[i * per_copy];
      copies[i].pose.rotation *= rotation_by(Vector3(own + turn));
      copies[i].pose.centre += Vector3(own + shift);
      copies[i].quality.fraction *= std::exp(own[log_fraction]);
      copies[i].quality.rmsd *= std::exp(own[log_rmsd]);
    }
    return copies;
  }

  [[nodiscard]] Score operator()(const Parameters& x) const {
    const std::vector<Copy> copies = copies_at(x);
    Score score = scene_ ? summed_on_device(copies) : summed_on_cpu(copies);
    score.value = score.llg;
    for (std::size_t i = 0; i < copies.size(); ++i) {
      auto gradient = score.gradient.segment<per_copy>(i * per_copy);
      const Vector3 by_turn = gradient.segment<3>(turn);  // so far about the present orientation
      gradient.segment<3>(turn) += Vector3(&x[i * per_copy + turn]).cross(by_turn) / 2;
      const auto restrain = [&](int parameter, double ratio, double sigma) {
        score.value -= square(std::log(ratio) / sigma) / 2;
        gradient[parameter] -= std::log(ratio) / square(sigma);
      };
      const Quality prior = prior_quality(problem_.bodies[copies[i].body], symmetry_, usual);
      restrain(log_fraction, copies[i].quality.fraction / prior.fraction, log_fraction_sigma);
      restrain(log_rmsd, copies[i].quality.rmsd / prior.rmsd, log_rmsd_sigma);
    }
    return score;
  }

  /// The diagonal of the Fisher information, roughly.
  [[nodiscard]] Parameters curvatures() const {
    const Reflections& reflections = problem_.reflections;
    const Range range = known_.range;
    Floats total = known_.explained;
    for (const Copy& copy : start_) total += sigma_a(reflections, range, copy.quality).square();
    const Floats d2 = range.of(reflections.d_obs).square();
    total = (total * d2).min(0.9F);
    Parameters result(start_.size() * per_copy);
    for (std::size_t i = 0; i < start_.size(); ++i) {
      const Floats weight =
          d2 * sigma_a(reflections, range, start_[i].quality).square() * total / (1 - total);
      const double by_shift = 1 + square(2 * pi) / 3 * (weight * range.of(reflections.s2)).sum();
      const Vector3& spread = problem_.bodies[start_[i].body].spread;
      auto own = result.segment<per_copy>(i * per_copy);
      own.segment<3>(turn) = by_shift * (spread.sum() - spread.array());
      own.segment<3>(shift).setConstant(by_shift);
      own[log_fraction] = weight.sum() + 1 / square(log_fraction_sigma);
      own[log_rmsd] = square(4 * error_exponent * square(start_[i].quality.rmsd)) *
                          (weight * range.of(reflections.s2).square()).sum() +
                      1 / square(log_rmsd_sigma);
    }
    return result;
  }

 private:
  [[nodiscard]] Score summed_on_device(const std::vector<Copy>& copies) const {
    const device::Slopes slopes =
        device::slopes(*problem_.device, **scene_, trials_of(problem_, symmetry_, copies, copies.size()));
    Score sum{slopes.gain, 0, Parameters::Zero(copies.size() * per_copy)};
    auto next = slopes.of.begin();
    for (std::size_t i = 0; i < copies.size(); ++i) {
      for (const Mate& mate : symmetry_.mates) {
        sum.gradient.segment<per_copy>(i * per_copy) +=
            by_quality(copies[i], next->by_log_sigma, next->by_minus_decay) +
            by_pose(copies[i], mate, next->pose);
        ++next;
      }
    }
    return sum;
  }

  [[nodiscard]] Score summed_on_cpu(const std::vector<Copy>& copies) const {
    constexpr std::size_t chunk = 64 * block;
    const Range range = known_.range;
    return parallel_sum(
        (range.count + chunk - 1) / chunk, 1, Score{0, 0, Parameters::Zero(copies.size() * per_copy)},
        [&](Score& sum, std::size_t i) {
          add_range(copies, {range.begin + i * chunk, std::min(chunk, range.count - i * chunk)}, sum);
        });
  }

  void add_range(const std::vector<Copy>& copies, Range range, Score& sum) const {
    const Reflections& reflections = problem_.reflections;
    Prediction whole = known_.within(range);
    std::vector<Prediction> own;
    own.reserve(copies.size());
    for (const Copy& copy : copies)
      whole += own.emplace_back(predict(problem_, symmetry_, {&copy, 1}, range));
    Prediction slopes(range);
    sum.llg += gain_of(reflections, whole, slopes);
    for (std::size_t i = 0; i < copies.size(); ++i) {
      const Copy& copy = copies[i];
      auto gradient = sum.gradient.segment<per_copy>(i * per_copy);
      const Floats by_log_sigma =
          slopes.re * own[i].re + slopes.im * own[i].im + 2 * slopes.explained * own[i].explained;
      gradient += by_quality(copy, by_log_sigma.sum(), (by_log_sigma * range.of(reflections.s2)).sum());
      const Floats weight = own[i].explained.sqrt() * range.of(reflections.scale);
      const Floats re = slopes.re * weight;
      const Floats im = slopes.im * weight;
      const MolecularTransform& transform = problem_.transform(copy.body);
      for (const Mate& mate : symmetry_.mates)
        gradient += by_pose(
            copy, mate,
            look_up_gradient(transform.grid(), to_grid_of(transform, symmetry_, mate, copy.pose.rotation),
                             shift_of(symmetry_, mate, copy.pose.centre), reflections.points(range),
                             {re.data(), im.data()}));
    }
  }

  static CopyGradient by_quality(const Copy& copy, double by_log_sigma, double by_minus_decay) {
    CopyGradient gradient = CopyGradient::Zero();
    gradient[log_fraction] = by_log_sigma / 2;
    gradient[log_rmsd] = -2 * error_exponent * square(copy.quality.rmsd) * by_minus_decay;
    return gradient;
  }

  [[nodiscard]] CopyGradient by_pose(const Copy& copy, const Mate& mate, const LookUpGradient& by) const {
    const Matrix3 to_grid = problem_.transform(copy.body).to_grid();
    const Matrix3 to_body = to_body_frame(symmetry_, mate, copy.pose.rotation);
    CopyGradient gradient = CopyGradient::Zero();
    for (int axis = 0; axis < 3; ++axis)
      gradient.segment<3>(turn) += to_grid.col(axis).cross(to_body * to_vector(by.to_grid[axis]));
    gradient.segment<3>(shift) = (mate.rotation * symmetry_.fractionalise).transpose() * to_vector(by.shift);
    return gradient;
  }

  const Problem& problem_;
  const Symmetry& symmetry_;
  const Prediction& known_;
  std::vector<Copy> start_;
  std::optional<DeviceScene> scene_;
};

struct Climb {
  double llg = 0;
  double rise = 0;
};

/// BFGS, starting from the Fisher information.
Climb climb(const Target& target, std::span<Copy> copies) {
  constexpr int max_evaluations = 16;
  constexpr double negligible_gain = 0.05;
  constexpr double negligible_share = 2e-4;
  constexpr double longest_log_step = 0.25;  // the gain falls off a cliff as sigma-A nears 1
  Eigen::MatrixXd inverse = target.curvatures().cwiseInverse().asDiagonal();
  Parameters x = Parameters::Zero(inverse.rows());
  Score score = target(x);
  const double start = score.value;
  double length = 1;
  for (int evaluation = 1; evaluation < max_evaluations; ++evaluation) {
    Parameters step = length * inverse.lazyProduct(score.gradient);
    if (step.dot(score.gradient) < negligible_gain + negligible_share * std::abs(score.llg)) break;
    double log_step = longest_log_step;
    for (int i = 0; i < step.size(); ++i)
      if (i % per_copy >= log_fraction) log_step = std::max(log_step, std::abs(step[i]));
    step *= longest_log_step / log_step;
    Score trial = target(x + step);
    if (!(trial.value > score.value)) {
      length *= longest_log_step / log_step / 3;
      continue;
    }
    const Parameters change = score.gradient - trial.gradient;
    if (const double bend = step.dot(change); bend > 0) {
      const Parameters image = inverse.lazyProduct(change);
      const Parameters lever = (step * (1 + change.dot(image) / bend) / 2 - image) / bend;
      inverse += lever.lazyProduct(step.transpose()) + step.lazyProduct(lever.transpose());
    }
    x += step;
    score = std::move(trial);
    length = std::min(1.0, 2 * length);
  }
  std::ranges::copy(target.copies_at(x), copies.begin());
  return {score.llg, score.value - start};
}

}  // namespace

double refine_copies(const Problem& problem, const Symmetry& symmetry, const Prediction& known,
                     std::span<Copy> copies) {
  // After a large rise the curvatures are no longer those that were learnt on the way.
  constexpr int max_climbs = 4;
  constexpr double small_rise = 15;
  Climb last{0, INFINITY};
  for (int i = 0; i < max_climbs && last.rise > small_rise; ++i)
    last = climb(Target(problem, symmetry, known, copies), copies);
  return last.llg;
}

void refine_solution(const Problem& problem, Solution& solution, std::size_t first, Range range) {
  const Symmetry& symmetry = problem.groups[solution.group];
  const std::span<Copy> copies = solution.copies;
  const Prediction known = predict(problem, symmetry, copies.first(first), range);
  solution.llg = first == copies.size() ? gain_of(problem.reflections, known)
                                        : refine_copies(problem, symmetry, known, copies.subspan(first));
}

}  // namespace harker::place
