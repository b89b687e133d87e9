#include "solve/scattering/sigma_a.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "compute/parallel.hpp"
#include "statistics/normal_equations.hpp"

namespace harker {
namespace {

/// Even so few give a better curve than the working set, which flatters the model.
constexpr std::size_t least_free = 25;
constexpr std::size_t most_sampled = 4000;
/// Of the second differences between knots.
constexpr double smoothness_sigma = 0.3;
/// Keeps sigma-A between 0.02 and 0.998.
constexpr double least_logit = -4;
constexpr double most_logit = 6;

std::vector<std::size_t> sample_of(const Amplitudes& data) {
  const auto is_free = [](const Amplitude& r) { return r.measured() && r.free; };
  const bool enough_free =
      static_cast<std::size_t>(std::ranges::count_if(data.reflections, is_free)) >= least_free;
  std::vector<std::size_t> all;
  for (std::size_t i = 0; i < data.reflections.size(); ++i)
    if (enough_free ? is_free(data.reflections[i]) : data.reflections[i].measured()) all.push_back(i);
  std::vector<std::size_t> sample;
  for (std::size_t i = 0; i < all.size(); i += all.size() / most_sampled + 1) sample.push_back(all[i]);
  return sample;
}

}  // namespace

SigmaA::SigmaA(const Amplitudes& data) : sample_(sample_of(data)) {
  const auto [low, high] = std::ranges::minmax(data.reflections, {}, &Amplitude::s2);
  first_s_ = std::sqrt(low.s2);
  knots_per_s_ = (knots - 1) / (std::sqrt(high.s2) - first_s_ + 1e-6F);
  logit_.fill(1);
}

std::pair<int, float> SigmaA::locate(float s2) const {
  const float x = std::clamp((std::sqrt(s2) - first_s_) * knots_per_s_, 0.0F, knots - 1.001F);
  return {static_cast<int>(x), x - static_cast<float>(static_cast<int>(x))};
}

float SigmaA::at(float s2) const {
  const auto [knot, above] = locate(s2);
  return 1 / (1 + std::exp(-static_cast<float>(logit_[knot] + above * (logit_[knot + 1] - logit_[knot]))));
}

void SigmaA::fit(const Amplitudes& data, std::span<const float> e_model) {
  Eigen::Map<Eigen::VectorXd> logit(logit_.data(), knots);
  for (int cycle = 0; cycle < 20; ++cycle) {
    NormalEquations equations =
        parallel_sum(sample_.size(), 512, NormalEquations(knots), [&](auto& sum, std::size_t n) {
          const Amplitude& r = data.reflections[sample_[n]];
          const float sigma_a = at(r.s2);
          const AmplitudePair<float> pair = pair_of(r, e_model[sample_[n]], sigma_a);
          const double m = figure_of_merit(pair);
          const double share = r.centric ? 0.5 : 1;
          // Derivatives of the model amplitude and of the variance by the logit, and then of the likelihood.
          const double model_slope = pair.model * (1 - sigma_a);
          const double variance_slope = -2 * (1 - pair.variance) * (1 - sigma_a);
          const double misfit =
              (square(pair.observed - pair.model) + 2 * (1 - m) * pair.observed * pair.model) / pair.variance;
          const double score =
              share / pair.variance *
              (2 * (m * pair.observed - pair.model) * model_slope + (misfit - 1) * variance_slope);
          // The information is near (1 - variance)^2 / variance^2 for poor models and half that for good
          // ones.
          const double information =
              share * square(variance_slope / pair.variance) * (1 - pair.variance / 2) + 1e-9;
          constexpr double most_deviations = 6;
          const double limit = most_deviations * std::sqrt(information);
          const auto [knot, above] = locate(r.s2);
          sum.add({{Term{knot, 1.0 - above}, Term{knot + 1, above}}},
                  std::clamp(score, -limit, limit) / information, information);
        });
    for (int i = 0; i + 2 < knots; ++i)
      equations.restrain({{i, 1}, {i + 1, -2}, {i + 2, 1}}, logit, smoothness_sigma);
    for (int i = 0; i + 1 < knots; ++i) equations.restrain({{i, 1}, {i + 1, -1}}, logit, 1);
    const Eigen::VectorXd before = logit;
    logit = (logit + equations.solve().cwiseMax(-1).cwiseMin(1)).cwiseMax(least_logit).cwiseMin(most_logit);
    if ((logit - before).cwiseAbs().maxCoeff() < 0.02) break;
  }
}

}  // namespace harker
