#include "statistics/normal_equations.hpp"

#include <Eigen/Cholesky>

namespace harker {
namespace {

Eigen::MatrixXd solve_for(const Eigen::MatrixXd& matrix, const Eigen::MatrixXd& sides) {
  return matrix.ldlt().solve(sides);
}

}  // namespace

void NormalEquations::restrain(const std::vector<Term>& terms, const Eigen::VectorXd& values, double sigma) {
  double sum = 0;
  for (const Term& term : terms) sum += term.slope * values[term.parameter];
  add(terms, -sum, 1 / (sigma * sigma));
}

NormalEquations& NormalEquations::operator+=(const NormalEquations& other) {
  matrix += other.matrix;
  vector += other.vector;
  return *this;
}

Eigen::VectorXd NormalEquations::solve() const { return solve_for(matrix, vector); }

Eigen::MatrixXd NormalEquations::inverse() const {
  return solve_for(matrix, Eigen::MatrixXd::Identity(matrix.rows(), matrix.cols()));
}

}  // namespace harker
