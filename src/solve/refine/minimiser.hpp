#pragma once

#include <deque>

#include "solve/refine/atom_groups.hpp"
#include "solve/refine/free_atoms.hpp"
#include "solve/refine/restraint_term.hpp"

namespace harker {

/// Lowers the weighted likelihood target plus the restraints. The X-ray term is costly, so each step replaces
/// it by a quadratic: its expected diagonal, corrected by BFGS from the latest steps. The restraints are
/// cheap and stiff, so they stay exact, and that sum is minimised by Gauss-Newton with preconditioned
/// conjugate gradients.
class Minimiser {
 public:
  /// What is referred to must outlive this, and `fit` must hold the atoms as they are.
  Minimiser(ModelFit& fit, FreeAtoms& model, const Topology& topology, Anisotropy anisotropy,
            std::span<AtomGroup> groups = {});

  /// Takes up new weights, neighbours and scales. Call it before the first step, and after changing `fit`.
  void begin_cycle(const Weights& weights);

  /// Moves the atoms, and returns by how much the target fell: 0 if no way down was found.
  double step();

 private:
  /// A step and the change that it made to the X-ray gradient.
  struct Secant {
    Eigen::VectorXf step;
    Eigen::VectorXf change;
  };

  [[nodiscard]] std::vector<ScattererGradient> xray_gradients();
  /// Sigma-A is that of the free set. The working set, which fits better, would raise the model's scale at
  /// high resolution by lowering every B, only for the next scaling to undo it. A term in 1 / B cancels that
  /// pull, and like it fades as an atom does.
  void balance_overall_b(std::span<const ScattererGradient> gradients,
                         std::span<const ModelFit::Curvature> curvatures);
  /// Weighted; `fit_` must hold these atoms.
  [[nodiscard]] double xray_target(std::span<const Scatterer> atoms,
                                   const Eigen::VectorXf& group_shift) const;
  void set_gradient(std::vector<ScattererGradient> gradients);
  void update_curvature();
  [[nodiscard]] Eigen::VectorXf xray_product(const Eigen::VectorXf& p) const;
  [[nodiscard]] Eigen::VectorXf solve(Eigen::VectorXf residual, int most_iterations);
  [[nodiscard]] Eigen::VectorXf propose();

  ModelFit& fit_;
  FreeAtoms& model_;
  const Topology& topology_;
  std::span<AtomGroup> groups_;  ///< their stiffness counts as part of the X-ray term
  Layout layout_;
  RestraintTerm restraints_;
  Weights weights_;
  double target_ = 0;
  std::vector<float> counter_pull_;  ///< the factor of that term for each atom
  Eigen::VectorXf gradient_;         ///< of the weighted X-ray term; stale while there is a last_step_
  Eigen::VectorXf last_step_;
  Eigen::VectorXf expected_;  ///< its expected diagonal
  float damping_ = 1;
  std::deque<Secant> secants_;
  // The matrix is diagonal_ + added_ added_' - removed_ removed_'.
  Eigen::VectorXf diagonal_;
  std::vector<Eigen::VectorXf> added_;
  std::vector<Eigen::VectorXf> removed_;
};

}  // namespace harker
