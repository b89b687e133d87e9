#include "solve/scattering/model_scale.hpp"

#include <gemmi/scaling.hpp>

#include "base/units.hpp"
#include "compute/parallel.hpp"
#include "statistics/normal_equations.hpp"

namespace harker {
namespace {

enum Parameter { LogK, SolventDensity, SolventB, FirstTensor };

constexpr int max_parameters = FirstTensor + 6;

struct Sample {
  std::size_t reflection;
  double weight;  ///< the number of reflections that it stands for
};

/// A few thousand reflections fix nine parameters. Those of low resolution, which see the solvent, are few
/// and are sampled apart.
std::vector<Sample> samples_of(const Amplitudes& data) {
  constexpr float low_s2 = 1 / 25.0F;
  constexpr std::size_t wanted = 2500;
  std::array<std::vector<std::size_t>, 2> ranges;
  for (std::size_t i = 0; i < data.reflections.size(); ++i)
    if (data.reflections[i].working()) ranges[data.reflections[i].s2 > low_s2 ? 1 : 0].push_back(i);
  std::vector<Sample> samples;
  for (const std::vector<std::size_t>& range : ranges) {
    const std::size_t stride = range.size() / (2 * wanted) + 1;
    for (std::size_t i = 0; i < range.size(); i += stride)
      samples.push_back({range[i], static_cast<double>(stride)});
  }
  return samples;
}

/// The tensors that the symmetry allows.
std::vector<gemmi::SMat33<double>> tensor_basis(const Amplitudes& data) {
  std::vector<gemmi::SMat33<double>> basis;
  for (const gemmi::Vec6& v : gemmi::adp_symmetry_constraints(data.group))
    basis.push_back({v[0], v[1], v[2], v[3], v[4], v[5]});
  return basis;
}

/// Scale and isotropic B from the mean intensities of the inner and the outer half, wherever the atoms are.
ModelScale rough_scale(const Amplitudes& data, std::span<const Complex> f_atoms,
                       std::span<const Complex> f_mask, std::span<const Sample> samples) {
  ModelScale scale;
  struct Half {
    double count = 0, s2 = 0, observed = 0, model = 0;
  };
  std::array<Half, 2> halves;
  const double middle = 0.5 / square(data.d_min());
  for (const auto& [i, weight] : samples) {
    const Amplitude& r = data.reflections[i];
    Half& half = halves[r.s2 > middle ? 1 : 0];
    half.count += weight;
    half.s2 += weight * r.s2;
    half.observed += weight * std::log(r.unit);
    half.model += weight * std::log(std::abs(f_atoms[i] + scale.solvent(r.s2) * f_mask[i]) + 1e-6F);
  }
  const auto& [inner, outer] = halves;
  const auto gap = [](const Half& half) { return (half.observed - half.model) / half.count; };
  const double b = inner.count > 0 && outer.count > 0
                       ? -4 * (gap(outer) - gap(inner)) / (outer.s2 / outer.count - inner.s2 / inner.count)
                       : 0;
  const double mean_log_e = -0.29;  // of Wilson's acentric distribution
  const Half& any = inner.count > 0 ? inner : outer;
  scale.log_k = gap(any) + b * any.s2 / any.count / 4 + mean_log_e;
  scale.b_by_index = gemmi::SMat33<double>{b, b, b, 0, 0, 0}.transformed_by(data.cell.frac.mat);
  return scale;
}

}  // namespace

ModelScale fit_model_scale(const Amplitudes& data, std::span<const Complex> f_atoms,
                           std::span<const Complex> f_mask, const ModelScale* start) {
  const std::vector<Sample> samples = samples_of(data);
  if (samples.empty()) return {};
  const std::vector<gemmi::SMat33<double>> basis = tensor_basis(data);
  const int size = FirstTensor + static_cast<int>(basis.size());
  ModelScale scale = start != nullptr ? *start : rough_scale(data, f_atoms, f_mask, samples);
  // Weights of 1 / unit lie between least squares on F and on E, and come close to minimising R.
  double mean_unit = 0;
  for (const Sample& sample : samples) mean_unit += data.reflections[sample.reflection].unit / samples.size();

  for (int cycle = 0; cycle < (start != nullptr ? 2 : 6); ++cycle) {
    NormalEquations equations =
        parallel_sum(samples.size(), 1024, NormalEquations(size), [&](auto& sum, std::size_t n) {
          const std::size_t i = samples[n].reflection;
          const Amplitude& r = data.reflections[i];
          const double k = scale.overall(r.hkl);
          const Complex solvent = std::exp(static_cast<float>(-scale.solvent_b / 4) * r.s2) * f_mask[i];
          const Complex f = f_atoms[i] + static_cast<float>(scale.solvent_density) * solvent;
          const double length = std::sqrt(std::norm(f)) + 1e-9;
          const double by_density = k * (f.real() * solvent.real() + f.imag() * solvent.imag()) / length;
          std::array<Term, max_parameters> terms{
              {{LogK, k * length},
               {SolventDensity, by_density},
               {SolventB, -r.s2 / 4 * scale.solvent_density * by_density}}};
          for (int j = FirstTensor; j < size; ++j)
            terms[j] = {j, -k * length * basis[j - FirstTensor].r_u_r(r.hkl) / 4};
          const double residual = r.observed - k * length;
          sum.add(std::span(terms).first(size), residual,
                  samples[n].weight / (r.unit * mean_unit * std::sqrt(1 + square(2 * residual / r.unit))));
        });
    // Data without low resolution leave the solvent at its usual values (Fokine & Urzhumtsev 2002, Acta
    // Cryst. D58, 1387). The equations above have a standard deviation near 0.3.
    const ModelScale usual;
    equations.add({{Term{SolventDensity, 1}}}, usual.solvent_density - scale.solvent_density,
                  square(0.3 / 0.05));
    equations.add({{Term{SolventB, 1}}}, usual.solvent_b - scale.solvent_b, square(0.3 / 20));
    const Eigen::VectorXd shift = equations.solve();
    if (!shift.allFinite()) break;
    const double step = 1 / std::max({1.0, std::abs(shift[LogK]) / 0.5, std::abs(shift[SolventB]) / 40});
    scale.log_k += step * shift[LogK];
    scale.solvent_density = std::clamp(scale.solvent_density + step * shift[SolventDensity], 0.0, 0.6);
    scale.solvent_b = std::clamp(scale.solvent_b + step * shift[SolventB], 10.0, 300.0);
    for (int j = FirstTensor; j < size; ++j)
      scale.b_by_index = scale.b_by_index + basis[j - FirstTensor].scaled(step * shift[j]);
  }
  return scale;
}

}  // namespace harker
