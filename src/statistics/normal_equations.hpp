#pragma once

#include <Eigen/Core>
#include <span>
#include <vector>

namespace harker {

/// The derivative of a model value by one parameter.
struct Term {
  int parameter = 0;
  double slope = 0;
};

/// Weighted linear least squares, built one equation at a time.
struct NormalEquations {
  Eigen::MatrixXd matrix;  ///< only the lower triangle is kept
  Eigen::VectorXd vector;

  explicit NormalEquations(int size)
      : matrix(Eigen::MatrixXd::Zero(size, size)), vector(Eigen::VectorXd::Zero(size)) {}

  /// Asks that the sum of slope * shift equal `residual`. Terms come in rising order of parameter.
  void add(std::span<const Term> terms, double residual, double weight) {
    for (std::size_t i = 0; i < terms.size(); ++i) {
      const double weighted = weight * terms[i].slope;
      vector[terms[i].parameter] += weighted * residual;
      for (std::size_t j = i; j < terms.size(); ++j)
        matrix(terms[j].parameter, terms[i].parameter) += weighted * terms[j].slope;
    }
  }

  /// Asks that the sum of slope * parameter be zero within `sigma`, given the parameters' present `values`.
  void restrain(const std::vector<Term>& terms, const Eigen::VectorXd& values, double sigma);

  NormalEquations& operator+=(const NormalEquations& other);

  /// The shifts. A parameter that no equation touches stays where it is.
  [[nodiscard]] Eigen::VectorXd solve() const;
  /// The covariance of the parameters.
  [[nodiscard]] Eigen::MatrixXd inverse() const;
};

}  // namespace harker
