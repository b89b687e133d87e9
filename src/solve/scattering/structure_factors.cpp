#include "solve/scattering/structure_factors.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "compute/parallel.hpp"
#include "solve/scattering/cloud_maker.hpp"

namespace harker {
namespace {

/// Minus the logarithm of the worst alias, for the sharpest Gaussian at the resolution limit.
constexpr double alias_decay = 5.0;
/// Minus the logarithm of the density left out, relative to what remains of an atom at the resolution limit.
/// A gradient only sets a direction, and can do with less.
constexpr double factor_tail_decay = 5.6;
constexpr double gradient_tail_decay = 4;
/// A hydrogen may lose the same number of electrons as a carbon, which is a larger share.
constexpr float hydrogen_relief = 2;
/// Coarser data get the grid of this resolution, which keeps a cloud smaller than the cell.
constexpr double coarsest_d = 12;

std::vector<float> inverse_d2_of(const gemmi::UnitCell& cell, const std::vector<gemmi::Miller>& indices) {
  std::vector<float> result(indices.size());
  std::ranges::transform(indices, result.begin(),
                         [&](const gemmi::Miller& hkl) { return cell.calculate_1_d2(hkl); });
  return result;
}

double resolution_of(const std::vector<float>& inverse_d2) {
  double largest = 1 / square(coarsest_d);
  for (const double value : inverse_d2) largest = std::max(largest, value);
  return 1 / std::sqrt(largest);
}

/// The least B of any Gaussian.
struct Sharpest {
  double b = INFINITY;

  void add(const Scatterer& atom, const FormFactor& form) {
    const double own = atom.b + *std::min_element(form.b.begin(), form.b.begin() + form.terms);
    if (!atom.is_anisotropic()) {
      b = std::min(b, own);
      return;
    }
    // No eigenvalue exceeds the norm, which spares finding them for most atoms.
    float norm2 = 0;
    for (const float element : atom.b_anisotropy.elements_pdb()) norm2 += 2 * square(element);
    if (own - std::sqrt(norm2) < b)
      b = std::min(b, own + std::ranges::min(atom.b_anisotropy.calculate_eigenvalues()));
  }
  void operator+=(const Sharpest& other) { b = std::min(b, other.b); }
};

}  // namespace

StructureFactorCalculator::StructureFactorCalculator(const gemmi::UnitCell& cell,
                                                     const gemmi::SpaceGroup& group,
                                                     std::vector<gemmi::Miller> indices,
                                                     const ScatteringOptions& options)
    : cell_(cell),
      options_(options),
      inverse_d2_(inverse_d2_of(cell, indices)),
      d_min_(resolution_of(inverse_d2_)),
      size_(grid_size(cell, d_min_ / options.sampling)) {
  WaveList waves = symmetric_waves(group, std::move(indices));
  transform_ = options.device != nullptr ? cloud_transform_on(*options.device, size_, waves)
                                         : cloud_transform_on_cpu(size_, std::move(waves));
}

GridModel StructureFactorCalculator::on_grid(std::span<const Scatterer> atoms, double tail_decay) {
  for (const Scatterer& atom : atoms) {
    std::uint8_t& number = form_numbers_[static_cast<int>(atom.element)];
    if (number > 0) continue;
    forms_.push_back(options_.anomalous_wavelength
                         ? anomalous_form_factor(atom.element, *options_.anomalous_wavelength)
                         : normal_form_factor(atom.element, d_min_));
    number = static_cast<std::uint8_t>(forms_.size());
  }
  GridModel model{{}, forms_, std::vector<GridAtom>(atoms.size())};
  const Sharpest sharpest = parallel_sum(atoms.size(), 1024, Sharpest(), [&](Sharpest& sum, std::size_t i) {
    const Scatterer& atom = atoms[i];
    const FormFactor& form = form_factor(atom.element);
    const gemmi::Fractional x = cell_.fractionalize(atom.position).wrap_to_unit();
    model.atoms[i] = {.centre = {static_cast<float>(x.x * size_[0]), static_cast<float>(x.y * size_[1]),
                                 static_cast<float>(x.z * size_[2])},
                      .occupancy = atom.occupancy,
                      .b = atom.b,
                      .b_anisotropy = atom.b_anisotropy.elements_pdb(),
                      .tail_relief = gemmi::is_hydrogen(atom.element) ? hydrogen_relief : 0,
                      .form = static_cast<int>(&form - forms_.data()),
                      .clouds = form.a[0] == 0          ? 0
                                : atom.is_anisotropic() ? form.terms
                                                        : 1,
                      .anisotropic = atom.is_anisotropic()};
    sum.add(atom, form);
  });
  // The nearest alias of a reflection at the limit lies at (sampling - 1) / d_min.
  const double sampling = d_min_ * std::min({size_[0] / cell_.a, size_[1] / cell_.b, size_[2] / cell_.c});
  const double edge_decay = alias_decay / (square(std::max(sampling, options_.sampling) - 1) - 1);
  for (int i = 0; i < 3; ++i)
    for (int j = 0; j < 3; ++j) model.maker.step(i, j) = static_cast<float>(cell_.orth.mat[i][j] / size_[j]);
  model.maker.blur = atoms.empty() ? 0 : static_cast<float>(4 * square(d_min_) * edge_decay - sharpest.b);
  model.maker.max_exponent = static_cast<float>(tail_decay + edge_decay);
  return model;
}

void StructureFactorCalculator::unblur(std::span<Complex> f, double blur, double scale) const {
  const auto factor = static_cast<float>(scale * cell_.volume / point_count(size_));
  const auto rate = static_cast<float>(blur / 4);
  parallel_chunks(f.size(), 4096, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) f[i] *= factor * std::exp(rate * inverse_d2_[i]);
  });
}

std::vector<Complex> StructureFactorCalculator::calculate(std::span<const Scatterer> atoms) {
  const GridModel model = on_grid(atoms, factor_tail_decay);
  std::vector<Complex> f = transform_->calculate(model);
  unblur(f, model.maker.blur, 1);
  return f;
}

std::vector<ScattererGradient> StructureFactorCalculator::gradient(std::span<const Scatterer> atoms,
                                                                   std::span<const Complex> by_factor) {
  const GridModel model = on_grid(atoms, gradient_tail_decay);
  std::vector<Complex> waves(by_factor.begin(), by_factor.end());
  unblur(waves, model.maker.blur, 0.5);
  std::vector<ScattererGradient> result;
  result.reserve(atoms.size());
  for (const auto& [x, occupancy, b] : transform_->gradient(model, waves))
    result.push_back({{x[0], x[1], x[2]}, occupancy, {b[0], b[1], b[2], b[3], b[4], b[5]}});
  return result;
}

}  // namespace harker
