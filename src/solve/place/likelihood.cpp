#include "solve/place/likelihood.hpp"

#include <numeric>
#include <random>

#include "base/units.hpp"
#include "compute/parallel.hpp"

namespace harker::place {
namespace {

/// A pose drawn evenly from all orientations and the whole cell.
Pose random_pose(const Symmetry& symmetry, std::size_t seed) {
  std::seed_seq seeds{seed};
  std::minstd_rand generator(seeds);
  std::array<double, 6> u{};
  for (double& value : u) value = static_cast<double>(generator()) / std::minstd_rand::max();
  return {rotation_about(Vector3::UnitZ(), 2 * pi * u[0]) *
              rotation_about(Vector3::UnitY(), std::acos(2 * u[1] - 1)) *
              rotation_about(Vector3::UnitZ(), 2 * pi * u[2]),
          symmetry.orthogonalise * Vector3(u[3], u[4], u[5])};
}

}  // namespace

Prediction& Prediction::operator+=(const Prediction& other) {
  re += other.re;
  im += other.im;
  explained += other.explained;
  return *this;
}

Prediction& Prediction::operator-=(const Prediction& other) {
  re -= other.re;
  im -= other.im;
  explained -= other.explained;
  return *this;
}

Prediction Prediction::within(Range part) const {
  const Range local{part.begin - range.begin, part.count};
  Prediction result(part);
  result.re = local.of(re);
  result.im = local.of(im);
  result.explained = local.of(explained);
  return result;
}

Floats sigma_a(const Reflections& reflections, Range range, const Quality& quality) {
  const auto decay = static_cast<float>(error_exponent * square(quality.rmsd));
  return static_cast<float>(std::sqrt(quality.fraction)) * range.of(reflections.solvent) *
         (-decay * range.of(reflections.s2)).exp();
}

Quality prior_quality(const Body& body, const Symmetry& symmetry, Likeness likeness) {
  constexpr double usual_occupancy = 0.5;
  return {likeness.share * std::min(1.0, body.volume / (usual_occupancy * symmetry.asu_volume())),
          likeness.rmsd};
}

Range range_for_gain(const Reflections& reflections, std::span<const Copy> known, const Quality& quality,
                     double wanted) {
  const Range all = reflections.all();
  Floats before = Floats::Zero(all.count);
  for (const Copy& copy : known) before += sigma_a(reflections, all, copy.quality).square();
  const Floats after = before + sigma_a(reflections, all, quality).square();
  Floats gain = reflections.d_obs.square().square() * (after.square() - before.square()) / 2;
  std::partial_sum(gain.begin(), gain.end(), gain.begin());
  constexpr double nearly_all = 0.95;
  constexpr std::size_t least_count = 1200;  // with fewer, one placement cannot stand out from millions
  const double goal = std::min(wanted, nearly_all * gain[all.count - 1]);
  const std::size_t count = std::lower_bound(gain.begin(), gain.end(), goal) - gain.begin();
  return {0, std::min(all.count, whole_blocks(std::max(count, least_count)))};
}

OrientedBody::OrientedBody(const Problem& problem, const Symmetry& symmetry, std::size_t body,
                           const Matrix3& rotation, Range range)
    : re(range.count, symmetry.mates.size()),
      im(re.rows(), re.cols()),
      reflections_(problem.reflections),
      range_(range) {
  const MolecularTransform& transform = problem.transform(body);
  for (int i = 0; i < re.cols(); ++i)
    look_up(transform.grid(),
            to_linear(transform.to_grid() * to_body_frame(symmetry, symmetry.mates[i], rotation)),
            reflections_.points(range), {&re(0, i), &im(0, i)});
}

Prediction OrientedBody::at(const Symmetry& symmetry, const Vector3& centre, const Floats& sigma) const {
  Prediction sum(range_);
  for (int i = 0; i < re.cols(); ++i) {
    const Mate& mate = symmetry.mates[i];
    add_shifted({&re(0, i), &im(0, i)},
                to_shift(mate.rotation * symmetry.fractionalise * centre + mate.shift),
                reflections_.points(range_), {sum.re.data(), sum.im.data()});
  }
  sum.re *= sigma * range_.of(reflections_.scale);
  sum.im *= sigma * range_.of(reflections_.scale);
  sum.explained = sigma.square();
  return sum;
}

Prediction predict(const Problem& problem, const Symmetry& symmetry, std::span<const Copy> copies,
                   Range range) {
  Prediction sum(range);
  for (const Copy& copy : copies)
    sum += OrientedBody(problem, symmetry, copy.body, copy.pose.rotation, range)
               .at(symmetry, copy.pose.centre, sigma_a(problem.reflections, range, copy.quality));
  return sum;
}

double gain_of(const Reflections& reflections, const Prediction& prediction) {
  return sum_gain(reflections.observed(prediction.range), {prediction.re.data(), prediction.im.data()},
                  prediction.explained.data());
}

double gain_of(const Reflections& reflections, const Prediction& prediction, Prediction& slopes) {
  return sum_gain(reflections.observed(prediction.range), {prediction.re.data(), prediction.im.data()},
                  prediction.explained.data(), {slopes.re.data(), slopes.im.data()}, slopes.explained.data());
}

double rotation_gain(const Reflections& reflections, const Prediction& known, const OrientedBody& body,
                     const Floats& sigma) {
  const Floats explained = known.explained + sigma.square() * (1 - body.mean_square());
  return sum_gain(reflections.observed(known.range), {known.re.data(), known.im.data()}, explained.data());
}

Evidence weigh(const Problem& problem, const Symmetry& symmetry, std::span<const Copy> copies,
               const Prediction& others) {
  const Reflections& reflections = problem.reflections;
  std::vector<OrientedBody> oriented;
  std::vector<Floats> sigmas;
  for (const Copy& copy : copies) {
    oriented.emplace_back(problem, symmetry, copy.body, copy.pose.rotation, others.range);
    sigmas.push_back(sigma_a(reflections, others.range, copy.quality));
  }
  const auto gain_if_shifted = [&](const Vector3& shift) {
    Prediction sum = others;
    for (std::size_t i = 0; i < copies.size(); ++i)
      sum += oriented[i].at(symmetry, copies[i].pose.centre + shift, sigmas[i]);
    return gain_of(reflections, sum);
  };
  const auto gain_if_turned = [&](const Matrix3& turn) {
    std::vector<Copy> turned(copies.begin(), copies.end());
    for (Copy& copy : turned) copy.pose.rotation = turn * copy.pose.rotation;
    return gain_of(reflections, predict(problem, symmetry, turned, others.range));
  };
  const bool positions_differ = symmetry.mates.size() > 1 || others.explained.any();
  const double gain = gain_if_shifted(Vector3::Zero());

  // A few trials do where the answer is plain; the larger number gives z to 4%.
  constexpr double plainly_chance = 5;
  constexpr double plainly_real = 16;
  double z = 0;
  Eigen::ArrayXd gains;
  for (const std::size_t trials : {48, 320}) {
    const std::size_t done = gains.size();
    gains.conservativeResize(trials);
    parallel_for(trials - done, [&](std::size_t i) {
      const Pose pose = random_pose(symmetry, done + i);
      gains[done + i] = positions_differ ? gain_if_shifted(pose.centre) : gain_if_turned(pose.rotation);
    });
    const double deviation = std::sqrt((gains - gains.mean()).square().mean());
    z = deviation > 0 ? (gain - gains.mean()) / deviation : 0;
    if (z < plainly_chance || z > plainly_real) break;
  }
  // What the copies gain anywhere, by explaining a pseudo-translation or the stripes of a helix, is no
  // evidence.
  const double without = gain_of(reflections, others);
  const double anywhere = std::max(0.0, gains.mean() - without);
  return {copies.front().evidence.rotation_z, z, gain - without - 2 * anywhere};
}

}  // namespace harker::place
