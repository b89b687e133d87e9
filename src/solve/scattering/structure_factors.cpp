#include "solve/scattering/structure_factors.hpp"

#include <algorithm>
#include <numeric>

#include "base/units.hpp"
#include "compute/parallel.hpp"

namespace harker {
namespace {

using gemmi::Mat33;
using Symmetric = gemmi::SMat33<double>;

/// Minus the logarithm of the worst alias, for the sharpest Gaussian at the resolution limit.
constexpr double alias_decay = 5.0;
/// Minus the logarithm of the density left out, relative to what remains of an atom at the resolution limit.
/// A gradient only sets a direction, and can do with less.
constexpr double factor_tail_decay = 5.6;
constexpr double gradient_tail_decay = 4;
/// A hydrogen may lose the same number of electrons as a carbon, which is a larger share.
constexpr double hydrogen_relief = 2;
/// Coarser data get the grid of this resolution, which keeps a cloud smaller than the cell.
constexpr double coarsest_d = 12;
constexpr double four_pi2 = 4 * pi * pi;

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

Symmetric in_double(const Tensor& t) { return {t.u11, t.u22, t.u33, t.u12, t.u13, t.u23}; }

double least_b(const Scatterer& atom) {
  if (!atom.is_anisotropic()) return atom.b;
  return atom.b + std::ranges::min(atom.b_anisotropy.calculate_eigenvalues());
}

/// Turns atoms into clouds on one grid.
struct CloudMaker {
  const gemmi::UnitCell& cell;
  GridSize size;
  Mat33 step;  ///< orthogonal offset for each offset in grid steps
  double blur;
  double max_exponent;

  /// `shape` is the quadratic form, in A, that the sharpnesses multiply.
  void place(Cloud& cloud, const Scatterer& atom, const Symmetric& shape) const {
    const Symmetric metric = shape.transformed_by<double>(step.transpose());
    std::ranges::copy(metric.elements_pdb(), cloud.metric.begin());
    const std::array<double, 6> inverse = metric.inverse().elements_pdb();
    const gemmi::Fractional centre = cell.fractionalize(atom.position).wrap_to_unit();
    for (int i = 0; i < 3; ++i) {
      cloud.centre[i] = static_cast<float>(centre.at(i) * size[i]);
      const double reach = std::sqrt(cloud.max_q * inverse[i]);
      cloud.first[i] = static_cast<int>(std::ceil(cloud.centre[i] - reach));
      cloud.last[i] = static_cast<int>(std::floor(cloud.centre[i] + reach));
    }
  }

  /// Of unit occupancy.
  [[nodiscard]] Cloud isotropic(const Scatterer& atom, const FormFactor& form) const {
    Cloud cloud{.terms = form.terms};
    const float electrons = std::accumulate(form.a.begin(), form.a.end(), 0.0F);
    const auto reach =
        static_cast<float>(max_exponent - (gemmi::is_hydrogen(atom.element) ? hydrogen_relief : 0));
    for (int i = 0; i < form.terms; ++i) {
      const double b = atom.b + form.b[i] + blur;
      cloud.sharpness[i] = static_cast<float>(four_pi2 / b);
      cloud.height[i] = static_cast<float>(form.a[i] * (4 * pi / b) * std::sqrt(4 * pi / b));
      const float exponent = reach + std::log(std::abs(form.a[i] / electrons));
      cloud.max_q = std::max(cloud.max_q, exponent / cloud.sharpness[i]);
    }
    place(cloud, atom, {1, 1, 1, 0, 0, 0});
    return cloud;
  }

  /// The inverse of one Gaussian's tensor.
  [[nodiscard]] Symmetric shape(const Scatterer& atom, const FormFactor& form, int term) const {
    return in_double(atom.b_anisotropy).added_kI(atom.b + form.b[term] + blur).inverse();
  }

  /// The Gaussians of an anisotropic atom differ in shape, so each is a cloud.
  [[nodiscard]] Cloud anisotropic(const Scatterer& atom, const FormFactor& form, int term) const {
    const Symmetric inverse = shape(atom, form, term);
    Cloud cloud{.max_q = static_cast<float>(max_exponent / four_pi2), .terms = 1, .sharpness = {four_pi2}};
    cloud.height[0] = static_cast<float>(form.a[term] * 4 * pi * std::sqrt(4 * pi * inverse.determinant()));
    place(cloud, atom, inverse);
    return cloud;
  }

  /// Adds what one cloud of an atom contributes, for unit occupancy.
  void add_derivatives(ScattererGradient& sum, const CloudMoments& moments, const Symmetric& form) const {
    const auto [uu, vv, ww, uv, uw, vw] = moments.second;
    const Mat33 pull = form.as_mat33().multiply(step);
    sum.occupancy += moments.plain;
    sum.position += 2 * pull.multiply(gemmi::Vec3(moments.first[0], moments.first[1], moments.first[2]));
    const Symmetric by_b =
        Symmetric{uu, vv, ww, uv, uw, vw}.transformed_by<double>(pull) - form.scaled(moments.sharp / 2.0);
    sum.b = sum.b + by_b.scaled(static_cast<float>(1 / four_pi2));
  }
};

std::vector<std::uint8_t> rows_touched(std::span<const Cloud> clouds, const GridSize& size) {
  std::vector<std::uint8_t> used(std::size_t{1} * size[1] * size[2]);
  for (const Cloud& cloud : clouds) {
    const int start = wrapped(cloud.first[1], size[1]);
    const int count = std::clamp(cloud.last[1] - cloud.first[1] + 1, 0, size[1]);
    const int before_end = std::min(count, size[1] - start);
    for (int w = cloud.first[2]; w <= cloud.last[2]; ++w) {
      std::uint8_t* plane = &used[wrapped(w, size[2]) * size[1]];
      std::fill_n(plane + start, before_end, 1);
      std::fill_n(plane, count - before_end, 1);
    }
  }
  return used;
}

/// One worker fills one plane, in the order of the atoms, so the sums do not depend on the thread count.
void spread(std::span<const Cloud> clouds, std::span<const std::uint8_t> used_rows, FourierGrid& grid) {
  const int planes = grid.size()[2];
  std::vector<std::vector<CloudSlice>> slices(planes);
  for (std::uint32_t i = 0; i < clouds.size(); ++i)
    for (int w = clouds[i].first[2]; w <= clouds[i].last[2]; ++w)
      slices[wrapped(w, planes)].push_back({i, w});
  parallel_for(planes, [&](std::size_t plane) {
    const int w = static_cast<int>(plane);
    for (int v = 0; v < grid.size()[1]; ++v)
      if (used_rows[v + w * grid.size()[1]] != 0) std::fill_n(grid.row(v, w), grid.row_stride(), 0.0F);
    spread_slices(clouds, slices[w], grid, w);
  });
}

}  // namespace

struct StructureFactorCalculator::Clouds {
  CloudMaker maker;
  std::vector<Cloud> all;           ///< of unit occupancy
  std::vector<std::size_t> starts;  ///< each atom's first cloud, and then the end
};

StructureFactorCalculator::StructureFactorCalculator(const gemmi::UnitCell& cell,
                                                     const gemmi::SpaceGroup& group,
                                                     std::vector<gemmi::Miller> indices,
                                                     const ScatteringOptions& options)
    : cell_(cell),
      options_(options),
      waves_(group, std::move(indices)),
      inverse_d2_(inverse_d2_of(cell, waves_.indices())),
      d_min_(resolution_of(inverse_d2_)),
      grid_(grid_size(cell, d_min_ / options.sampling)) {}

StructureFactorCalculator::Clouds StructureFactorCalculator::clouds_of(std::span<const Scatterer> atoms,
                                                                       double tail_decay) {
  std::vector<std::size_t> starts{0};
  double sharpest = INFINITY;
  for (const Scatterer& atom : atoms) {
    const auto [known, is_new] = form_factors_.try_emplace(atom.element);
    FormFactor& form = known->second;
    if (is_new)
      form = options_.anomalous_wavelength
                 ? anomalous_form_factor(atom.element, *options_.anomalous_wavelength)
                 : normal_form_factor(atom.element, d_min_);
    starts.push_back(starts.back() + (form.a[0] == 0 ? 0 : atom.is_anisotropic() ? form.terms : 1));
    sharpest =
        std::min(sharpest, least_b(atom) + *std::min_element(form.b.begin(), form.b.begin() + form.terms));
  }
  // The nearest alias of a reflection at the limit lies at (sampling - 1) / d_min.
  const GridSize& size = grid_.size();
  const double sampling = d_min_ * std::min({size[0] / cell_.a, size[1] / cell_.b, size[2] / cell_.c});
  const double edge_decay = alias_decay / (square(std::max(sampling, options_.sampling) - 1) - 1);
  const Mat33 step = cell_.orth.mat.multiply_by_diagonal({1.0 / size[0], 1.0 / size[1], 1.0 / size[2]});
  const double blur = atoms.empty() ? 0 : 4 * square(d_min_) * edge_decay - sharpest;
  Clouds clouds{
      {cell_, size, step, blur, tail_decay + edge_decay}, std::vector<Cloud>(starts.back()), starts};
  parallel_chunks(atoms.size(), 256, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      const FormFactor& form = form_factor(atoms[i].element);
      for (std::size_t j = starts[i]; j < starts[i + 1]; ++j)
        clouds.all[j] = atoms[i].is_anisotropic()
                            ? clouds.maker.anisotropic(atoms[i], form, static_cast<int>(j - starts[i]))
                            : clouds.maker.isotropic(atoms[i], form);
    }
  });
  return clouds;
}

void StructureFactorCalculator::unblur(std::span<Complex> f, double blur, double scale) const {
  const auto factor = static_cast<float>(scale * cell_.volume / grid_.point_count());
  const auto rate = static_cast<float>(blur / 4);
  parallel_chunks(f.size(), 8192, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) f[i] *= factor * std::exp(rate * inverse_d2_[i]);
  });
}

std::vector<Complex> StructureFactorCalculator::calculate(std::span<const Scatterer> atoms) {
  Clouds clouds = clouds_of(atoms, factor_tail_decay);
  for (std::size_t i = 0; i < atoms.size(); ++i)
    for (std::size_t j = clouds.starts[i]; j < clouds.starts[i + 1]; ++j)
      for (float& height : clouds.all[j].height) height *= atoms[i].occupancy;
  const std::vector<std::uint8_t> used_rows = rows_touched(clouds.all, grid_.size());
  spread(clouds.all, used_rows, grid_);
  grid_.to_coefficients({waves_.max_index(), used_rows});
  std::vector<Complex> f = waves_.collect(grid_);
  unblur(f, clouds.maker.blur, 1);
  return f;
}

std::vector<ScattererGradient> StructureFactorCalculator::gradient(std::span<const Scatterer> atoms,
                                                                   std::span<const Complex> by_factor) {
  const Clouds clouds = clouds_of(atoms, gradient_tail_decay);
  std::vector<Complex> waves(by_factor.begin(), by_factor.end());
  unblur(waves, clouds.maker.blur, 0.5);
  grid_.clear_coefficients(waves_.max_index());
  waves_.scatter(waves, grid_);
  grid_.to_values({waves_.max_index(), rows_touched(clouds.all, grid_.size())});

  std::vector<ScattererGradient> result(atoms.size());
  parallel_chunks(atoms.size(), 64, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      const Scatterer& atom = atoms[i];
      for (std::size_t j = clouds.starts[i]; j < clouds.starts[i + 1]; ++j) {
        const int term = static_cast<int>(j - clouds.starts[i]);
        const Symmetric shape = atom.is_anisotropic()
                                    ? clouds.maker.shape(atom, form_factor(atom.element), term)
                                    : Symmetric{1, 1, 1, 0, 0, 0};
        clouds.maker.add_derivatives(result[i], gather_moments(clouds.all[j], grid_), shape);
      }
      result[i].position *= atom.occupancy;
      result[i].b = result[i].b.scaled(atom.occupancy);
    }
  });
  return result;
}

}  // namespace harker
