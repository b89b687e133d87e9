#pragma once

#include <Eigen/Core>

#include "solve/scattering/structure_factors.hpp"

namespace harker {

/// What becomes of the atoms' anisotropy: it keeps its shape as B changes, follows TLS groups, or is refined
/// for each atom.
enum class Anisotropy { Kept, Tls, Free };

/// The order of the shifts in one vector: three coordinates for each atom, then the parameters of groups,
/// then log B for each atom, then, if anisotropy is refined, five components of its shape for each. The shape
/// is the traceless part of the tensor over B, in an orthonormal basis.
struct Layout {
  static constexpr int shape_components = 5;

  int atoms = 0;
  Anisotropy anisotropy = Anisotropy::Kept;
  int grouped = 0;

  [[nodiscard]] bool has_shapes() const { return anisotropy == Anisotropy::Free; }
  [[nodiscard]] int positions() const { return 3 * atoms; }
  [[nodiscard]] int displacements() const { return (has_shapes() ? 1 + shape_components : 1) * atoms; }
  [[nodiscard]] int size() const { return positions() + grouped + displacements(); }
  /// Counted from the first displacement parameter.
  [[nodiscard]] int shape(int atom, int component) const {
    return atoms + shape_components * atom + component;
  }
};

/// A unit of shape changes B along a random direction by the root of this.
inline constexpr float shape_over_b_curvature = 2.0F / 15;

using Shape = Eigen::Vector<float, Layout::shape_components>;

/// The components of a tensor's traceless part.
Shape components_of(const Tensor& tensor);
Tensor tensor_of(const Shape& components);
inline Shape shape_of(const Scatterer& atom) { return components_of(atom.b_anisotropy) / atom.b; }

/// Sets B and the shape, within the limits that keep an atom physical.
void set_displacement(Scatterer& atom, float b, const Shape& shape);

/// Leaves out the parameters of groups.
std::vector<Scatterer> shifted(std::span<const Scatterer> atoms, const Layout& layout,
                               const Eigen::VectorXf& shift);

/// Derivatives by the parameters, from those by position and tensor. Those of groups are left at zero.
Eigen::VectorXf parameter_gradient(std::span<const Scatterer> atoms, const Layout& layout,
                                   std::span<const ScattererGradient> gradients);

}  // namespace harker
