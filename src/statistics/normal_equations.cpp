#include "statistics/normal_equations.hpp"

#include <Eigen/Cholesky>
#include "compute/parallel.hpp"

namespace harker {
namespace {

using Factors = Eigen::LDLT<Eigen::MatrixXd>;

Eigen::MatrixXd solve_for(const Factors& factors, const Eigen::MatrixXd& sides) {
  return factors.solve(sides);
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

Eigen::VectorXd NormalEquations::solve() const { return solve_for(Factors(matrix), vector); }

Eigen::MatrixXd NormalEquations::inverse() const {
  constexpr std::size_t columns_per_task = 32;
  const Factors factors(matrix);
  Eigen::MatrixXd result = Eigen::MatrixXd::Identity(matrix.rows(), matrix.cols());
  parallel_chunks(matrix.cols(), columns_per_task, [&](std::size_t begin, std::size_t end) {
    auto columns =
        result.middleCols(static_cast<Eigen::Index>(begin), static_cast<Eigen::Index>(end - begin));
    columns = solve_for(factors, columns);
  });
  return result;
}

}  // namespace harker
