#pragma once

#include "solve/refine/parameters.hpp"
#include "solve/restraints/pairs.hpp"

namespace harker {

/// The strengths that the protocol chooses.
struct Weights {
  double xray = 1;         ///< of the log-likelihood, where a restraint has half its squared Z
  double b_sigma = 1;      ///< of the difference in log B across a bond
  double shape_sigma = 1;  ///< of that in a component of the shape
  double ncs_sigma = 1;    ///< of the difference in a distance between copies, A
  double jelly = 0;  ///< the stiffness of a spring, over the mean curvature of the X-ray term at an atom
  bool planes = true;
};

/// All restraints on a model as one sum of squares, linearised at a point.
class RestraintTerm {
 public:
  /// The topology must outlive this.
  RestraintTerm(const Topology& topology, const Layout& layout);

  void configure(NearbyPairs pairs, const Weights& weights, double xray_curvature);
  /// Moves to these atoms, and returns the restraints' energy there.
  double linearise(std::span<const Scatterer> atoms);

  void add_gradient(Eigen::VectorXf& sum) const;
  /// Adds the Gauss-Newton matrix times `p`.
  void add_product(const Eigen::VectorXf& p, Eigen::VectorXf& sum) const;

  /// Prepares `precondition` for that matrix plus a diagonal.
  void factorise(const Eigen::VectorXf& diagonal);
  [[nodiscard]] Eigen::VectorXf precondition(Eigen::VectorXf residual) const;

 private:
  void write_displacement_rows(std::span<const Scatterer> atoms, std::span<const float> values,
                               Rows<1>::Piece& piece) const;

  const Topology& topology_;
  Layout layout_;
  NearbyPairs pairs_;
  Weights weights_;
  double spring_sigma_ = 0;
  Rows<3> position_rows_;
  Rows<1> displacement_rows_;
  EnvelopeCholesky position_factor_;
  Eigen::VectorXf other_diagonal_;  ///< of the parameters after the positions
};

}  // namespace harker
