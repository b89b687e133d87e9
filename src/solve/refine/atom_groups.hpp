#pragma once

#include "solve/refine/parameters.hpp"
#include "solve/scattering/model_fit.hpp"

namespace harker {

/// Atoms that share a few parameters, on which their anisotropy or their occupancies depend linearly.
struct AtomGroup {
  enum class Kind { Tls, Conformers };

  Kind kind;
  std::vector<int> atoms;
  /// A column for each parameter. Each atom has a row for its occupancy, or one for each component of its
  /// anisotropy.
  Eigen::MatrixXf modes;
  /// The parameters are held near zero by half this times their squares.
  float stiffness = 0;
  Eigen::VectorXf values = Eigen::VectorXf::Zero(modes.cols());
  /// This group's rows of directions in which no shift may go; orthonormal over all groups, or zero.
  Eigen::Matrix<float, Eigen::Dynamic, Layout::shape_components> frozen =
      decltype(frozen)::Zero(modes.cols(), Layout::shape_components);
};

int parameter_count(std::span<const AtomGroup> groups);

/// Applies the shifts to the atoms, but not yet to `values`. Takes the frozen directions out of them, and
/// shortens those that would leave a conformer with next to no occupancy.
void shift_groups(std::span<const AtomGroup> groups, Eigen::Ref<Eigen::VectorXf> shift,
                  std::span<Scatterer> atoms);

void accept_shift(std::span<AtomGroup> groups, const Eigen::VectorXf& shift);

/// What the stiffness would cost after a shift.
double group_energy(std::span<const AtomGroup> groups, const Eigen::VectorXf& shift);

/// Of that energy, plus the function whose derivatives by the atoms are given.
Eigen::VectorXf group_gradient(std::span<const AtomGroup> groups,
                               std::span<const ScattererGradient> gradients);

/// The diagonal of its second derivatives, as if no atoms overlapped.
Eigen::VectorXf group_curvature(std::span<const AtomGroup> groups,
                                std::span<const ModelFit::Curvature> curvatures);

}  // namespace harker
