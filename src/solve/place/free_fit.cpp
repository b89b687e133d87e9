#include "solve/place/free_fit.hpp"

#include <algorithm>

#include "solve/place/likelihood.hpp"
#include "solve/place/neighbours.hpp"
#include "solve/scattering/sigma_a.hpp"
#include "solve/scattering/structure_factors.hpp"

namespace harker {
namespace {

struct Comparison {
  Amplitude reflection;
  float e_model = 0;
};

/// From low to high resolution. At lower the solvent matters, and at higher a rough model predicts nothing.
Amplitudes telling_amplitudes(const MergedData& data) {
  constexpr double d_max = 8;
  constexpr double d_min = 1.5;
  constexpr std::size_t most = 100000;
  Amplitudes amplitudes = amplitudes_of(data);
  std::vector<Amplitude>& reflections = amplitudes.reflections;
  std::erase_if(reflections, [](const Amplitude& r) {
    return !r.measured() || r.is_within(d_max) || !r.is_within(d_min);
  });
  std::ranges::stable_sort(reflections, {}, &Amplitude::s2);
  reflections.resize(std::min(reflections.size(), most));
  return amplitudes;
}

/// The model's E^2.
Eigen::ArrayXf normalised_intensities(const gemmi::Model& model, const Amplitudes& data) {
  constexpr Eigen::Index shell_size = 300;
  const std::vector<Complex> f =
      structure_factors(scatterers_of(model), data.cell, *data.group, data.indices());
  const gemmi::GroupOps operations = data.group->operations();
  Eigen::ArrayXf intensities(f.size());
  for (int i = 0; i < intensities.size(); ++i)
    intensities[i] = std::norm(f[i]) / operations.epsilon_factor_without_centering(data.reflections[i].hkl);
  const Eigen::Index shells = intensities.size() / shell_size + 1;
  for (Eigen::Index i = 0; i < shells; ++i) {
    auto shell =
        intensities(Eigen::seq(i * intensities.size() / shells, (i + 1) * intensities.size() / shells - 1));
    shell /= shell.mean() + 1e-20F;
  }
  return intensities;
}

/// Replaces an amplitude by the one of the same rank under Wilson's distribution, so that nothing is gained
/// by a likeness of two distributions, only by that of their order.
template <typename Member>
void to_wilson_by_rank(std::span<Comparison> comparisons, const Member& member) {
  std::ranges::stable_sort(comparisons, {}, member);
  for (std::size_t i = 0; i < comparisons.size(); ++i)
    member(comparisons[i]) = static_cast<float>(
        std::sqrt(-std::log1p(-(static_cast<double>(i) + 0.5) / static_cast<double>(comparisons.size()))));
}

/// The free reflections beside the model's, both without what their neighbours foretell.
std::vector<Comparison> free_comparisons(const gemmi::Model& model, const MergedData& data) {
  const Amplitudes amplitudes = telling_amplitudes(data);
  if (amplitudes.reflections.empty()) return {};
  const place::NeighbourRule rule(amplitudes);
  const Eigen::ArrayXf model_excess = normalised_intensities(model, amplitudes) - 1;
  std::vector<Comparison> comparisons;
  for (int i = 0; i < model_excess.size(); ++i) {
    Amplitude reflection = amplitudes.reflections[i];
    constexpr float well_measured = 0.7F;
    if (!reflection.free || reflection.reliability < well_measured) continue;
    // In the trough of a fringe a small error in what is foretold would count for much.
    constexpr float least_foretold = 0.5F;
    const float foretold = rule.expected(i, rule.observed_excess());
    if (foretold < least_foretold) continue;
    reflection.effective /= std::sqrt(foretold);
    comparisons.push_back({reflection, std::sqrt((1 + model_excess[i]) /
                                                 std::max(least_foretold, rule.expected(i, model_excess)))});
  }
  const auto centric =
      std::ranges::stable_partition(comparisons, [](const Comparison& c) { return !c.reflection.centric; });
  for (const std::span<Comparison> kind :
       {std::span(comparisons.begin(), centric.begin()), std::span(centric.begin(), centric.end())}) {
    to_wilson_by_rank(kind, [](auto& c) -> auto& { return c.reflection.effective; });
    to_wilson_by_rank(kind, [](auto& c) -> auto& { return c.e_model; });
  }
  for (Comparison& comparison : comparisons) comparison.reflection.centric = false;
  return comparisons;
}

}  // namespace

bool FreeFit::is_beyond_chance(double search_log_odds) const {
  // Two parameters were fitted, so chance passes a gain g once in exp(g) times.
  constexpr double least_gain = 10;
  // The search saw other reflections, so its odds multiply these; but they may give only half of the proof.
  const double from_search = std::clamp(search_log_odds, 0.0, least_gain / 2);
  // Neighbouring reflections are not quite independent, and any fold has something of any other. In a large
  // free set that much is significant, but it stays small.
  constexpr double least_sigma_a = 0.35;
  return gain + from_search >= least_gain && sigma_a >= least_sigma_a;
}

bool FreeFit::leaves_little_out() const {
  constexpr double least_sigma_a = 0.75;  // half of a perfect model reaches 0.71
  return sigma_a >= least_sigma_a;
}

bool FreeFit::clearly_beats(const FreeFit& other) const {
  // A gain g has a standard deviation of sqrt(2 g).
  return gain - other.gain > 2 * std::sqrt(gain);
}

FreeFit free_fit_of(const gemmi::Model& model, const MergedData& data) {
  constexpr double reported_s2 = 1.0 / 16;
  constexpr int size_steps = 50;
  const std::vector<Comparison> comparisons = free_comparisons(model, data);
  FreeFit best;
  for (const double rmsd : {0.0, 0.3, 0.5, 0.7, 0.9, 1.2}) {
    for (int step = 1; step < size_steps; ++step) {
      const auto sigma_a = [&](double s2) {
        return static_cast<float>(std::exp(-place::error_exponent * rmsd * rmsd * s2) * step / size_steps);
      };
      double gain = 0;
      for (const auto& [reflection, e_model] : comparisons)
        gain += minus_log_likelihood(pair_of(reflection, 0, 0)) -
                minus_log_likelihood(pair_of(reflection, e_model, sigma_a(reflection.s2)));
      if (gain > best.gain) best = {gain, sigma_a(reported_s2)};
    }
  }
  return best;
}

}  // namespace harker
