#include "solve/scattering/model_scale.hpp"

#include <gemmi/scaling.hpp>

#include "base/units.hpp"
#include "compute/parallel.hpp"
#include "statistics/normal_equations.hpp"

namespace harker {
namespace {

enum Parameter { LogK, SolventDensity, SolventB, TwinFraction, FirstTensor };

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

/// A reflection's intensity on the scale of the atoms, and half its derivative by the solvent's density.
struct Intensity {
  double value;
  double by_density;
};

/// One Gauss-Newton step.
class ScaleEquations {
 public:
  ScaleEquations(const Amplitudes& data, std::span<const Complex> f_atoms, std::span<const Complex> f_mask,
                 std::span<const Sample> samples)
      : data_(data), f_atoms_(f_atoms), f_mask_(f_mask), samples_(samples), basis_(tensor_basis(data)) {
    for (const Sample& sample : samples)
      mean_unit_ += data.reflections[sample.reflection].unit / samples.size();
  }

  void improve(ModelScale& scale) const {
    NormalEquations equations =
        parallel_sum(samples_.size(), 1024, NormalEquations(size()),
                     [&](NormalEquations& sum, std::size_t n) { add(sum, samples_[n], scale); });
    // Data without low resolution leave the solvent at its usual values (Fokine & Urzhumtsev 2002, Acta
    // Cryst. D58, 1387). The equations above have a standard deviation near 0.3.
    const ModelScale usual;
    equations.add({{Term{SolventDensity, 1}}}, usual.solvent_density - scale.solvent_density,
                  square(0.3 / 0.05));
    equations.add({{Term{SolventB, 1}}}, usual.solvent_b - scale.solvent_b, square(0.3 / 20));
    const Eigen::VectorXd shift = equations.solve();
    if (!shift.allFinite()) return;
    const double step = 1 / std::max({1.0, std::abs(shift[LogK]) / 0.5, std::abs(shift[SolventB]) / 40});
    scale.log_k += step * shift[LogK];
    scale.solvent_density = std::clamp(scale.solvent_density + step * shift[SolventDensity], 0.0, 0.6);
    scale.solvent_b = std::clamp(scale.solvent_b + step * shift[SolventB], 0.0, 300.0);
    scale.twin_fraction = std::clamp(scale.twin_fraction + step * shift[TwinFraction], 0.0, 1.0);
    for (int j = FirstTensor; j < size(); ++j)
      scale.b_by_index = scale.b_by_index + basis_[j - FirstTensor].scaled(step * shift[j]);
  }

 private:
  [[nodiscard]] int size() const { return FirstTensor + static_cast<int>(basis_.size()); }

  [[nodiscard]] Intensity intensity(std::size_t i, const ModelScale& scale) const {
    const Complex solvent =
        std::exp(static_cast<float>(-scale.solvent_b / 4) * data_.reflections[i].s2) * f_mask_[i];
    const Complex f = f_atoms_[i] + static_cast<float>(scale.solvent_density) * solvent;
    return {std::norm(f), f.real() * solvent.real() + f.imag() * solvent.imag()};
  }

  void add(NormalEquations& sum, const Sample& sample, const ModelScale& scale) const {
    const Amplitude& r = data_.reflections[sample.reflection];
    const Intensity own = intensity(sample.reflection, scale);
    const Intensity mate = r.twin_mate < 0 ? own : intensity(r.twin_mate, scale);
    const double k = scale.overall(r.hkl);
    const double length = std::sqrt(own.value + scale.twin_fraction * (mate.value - own.value)) + 1e-9;
    const double by_density =
        k * (own.by_density + scale.twin_fraction * (mate.by_density - own.by_density)) / length;
    std::array<Term, max_parameters> terms{
        {{LogK, k * length},
         {SolventDensity, by_density},
         {SolventB, -r.s2 / 4 * scale.solvent_density * by_density},
         {TwinFraction, k * (mate.value - own.value) / (2 * length + r.unit / k / 10)}}};
    for (int j = FirstTensor; j < size(); ++j)
      terms[j] = {j, -k * length * basis_[j - FirstTensor].r_u_r(r.hkl) / 4};
    const double residual = r.observed - k * length;
    // Weights of 1 / unit lie between least squares on F and on E, and come close to minimising R.
    sum.add(std::span(terms).first(size()), residual,
            sample.weight / (r.unit * mean_unit_ * std::sqrt(1 + square(2 * residual / r.unit))));
  }

  const Amplitudes& data_;
  std::span<const Complex> f_atoms_;
  std::span<const Complex> f_mask_;
  std::span<const Sample> samples_;
  std::vector<gemmi::SMat33<double>> basis_;
  double mean_unit_ = 0;
};

}  // namespace

ModelScale fit_model_scale(const Amplitudes& data, std::span<const Complex> f_atoms,
                           std::span<const Complex> f_mask, const ModelScale* start) {
  const std::vector<Sample> samples = samples_of(data);
  if (samples.empty()) return {};
  ModelScale scale = start != nullptr ? *start : rough_scale(data, f_atoms, f_mask, samples);
  const ScaleEquations equations(data, f_atoms, f_mask, samples);
  for (int cycle = 0; cycle < (start != nullptr ? 2 : 6); ++cycle) equations.improve(scale);
  return scale;
}

}  // namespace harker
