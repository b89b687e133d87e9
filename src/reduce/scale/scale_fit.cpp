#include "reduce/scale/scale_fit.hpp"

#include "reduce/scale/gram.hpp"

namespace harker {
namespace {

constexpr std::size_t block = 128;  // observations whose derivatives stay in the cache together

/// Rows of the design matrix, as columns here, with the residual after the last parameter.
void fill_rows(Eigen::MatrixXf& rows, const ScaleModel& model, std::span<const Observation> observations,
               const ReadingTable& table, std::size_t begin, std::size_t end, const ErrorModel& errors) {
  const std::size_t offset = table.uniques[begin].first;
  const std::size_t count = table.uniques[end - 1].first + table.uniques[end - 1].count - offset;
  const ScaleModel::Design design = model.design(observations.subspan(offset, count));
  rows.setZero(rows.rows(), static_cast<Eigen::Index>(count));
  Eigen::VectorXf centre(rows.rows()), weights(count);
  for (std::size_t u = begin; u < end; ++u) {
    const Unique& unique = table.uniques[u];
    const float mean = table.means[u], anomalous = table.anomalous_variance(u, errors);
    if (!(mean > 0)) continue;
    const int first = static_cast<int>(unique.first - offset), last = first + static_cast<int>(unique.count);
    centre.setZero();
    for (int i = first; i < last; ++i) {
      const Reading& reading = table.readings[offset + i];
      model.fill_row(design, i, rows.col(i).data());
      rows(model.size(), i) = reading.value / mean;
      weights[i] = square(mean) * reading.weight / (1 + reading.weight * anomalous);
      centre += weights[i] * rows.col(i);
    }
    // Taking out the weighted mean of each set of equivalents eliminates its intensity.
    if (const float total = weights.segment(first, unique.count).sum(); total > 0) centre /= total;
    for (int i = first; i < last; ++i) rows.col(i) = std::sqrt(weights[i]) * (rows.col(i) - centre);
  }
}

NormalEquations equations_from_data(const ScaleModel& model, std::span<const Observation> observations,
                                    const ReadingTable& table, const ErrorModel& errors) {
  constexpr std::size_t tasks = 16;
  constexpr double damping = 1e-5;  // above the rounding error of the single-precision sums
  const int size = model.size(), width = (size + gram_padding) / gram_padding * gram_padding;
  const std::size_t count = table.uniques.size();
  const Eigen::MatrixXf sums =
      parallel_sum(tasks, 1, Eigen::MatrixXf(Eigen::MatrixXf::Zero(width, width)),
                   [&](Eigen::MatrixXf& sum, std::size_t task) {
                     Eigen::MatrixXf rows(width, 0);
                     const std::size_t stop = count * (task + 1) / tasks;
                     for (std::size_t begin = count * task / tasks, end = begin; begin < stop; begin = end) {
                       while (end < stop && table.uniques[end].first < table.uniques[begin].first + block)
                         ++end;
                       fill_rows(rows, model, observations, table, begin, end, errors);
                       add_gram(rows.data(), rows.cols(), width, sum.data());
                     }
                   });
  NormalEquations equations(size);
  equations.matrix = sums.topLeftCorner(size, size).transpose().cast<double>();
  equations.matrix.diagonal() *= 1 + damping;
  equations.vector = sums.col(size).head(size).cast<double>();
  return equations;
}

void adapt(RestraintGroup& group, const Eigen::VectorXd& values, const Eigen::MatrixXd& covariance) {
  constexpr double usual_weight = 0.1;  // in well-determined parameters
  double squares = usual_weight * square(group.usual_sigma), determined = usual_weight;
  for (const std::vector<Term>& terms : group.sums) {
    double sum = 0, variance = 0;
    for (const Term& a : terms) {
      sum += a.slope * values[a.parameter];
      for (const Term& b : terms) variance += a.slope * b.slope * covariance(a.parameter, b.parameter);
    }
    squares += square(sum);
    determined += std::max(1 - variance / square(group.sigma), 0.0);
  }
  group.sigma = std::sqrt(squares / determined);
}

}  // namespace

void apply_scales(const ScaleModel& model, std::span<const Observation> observations,
                  std::span<Reading> readings) {
  parallel_chunks(readings.size(), block, [&](std::size_t begin, std::size_t end) {
    const Eigen::ArrayXf scales = model.scales(model.design(observations.subspan(begin, end - begin)));
    for (std::size_t i = begin; i < end; ++i)
      readings[i].set_scale(scales[static_cast<Eigen::Index>(i - begin)]);
  });
}

double improve_scales(ScaleModel& model, std::span<const Observation> observations, const ReadingTable& table,
                      const ErrorModel& errors) {
  NormalEquations equations = equations_from_data(model, observations, table, errors);
  for (const RestraintGroup& group : model.restraints)
    for (const std::vector<Term>& terms : group.sums) equations.restrain(terms, model.values, group.sigma);
  const Eigen::MatrixXd covariance = equations.inverse();
  const Eigen::VectorXd shift = covariance * equations.vector;
  model.values += shift;
  for (RestraintGroup& group : model.restraints)
    if (group.adapts) adapt(group, model.values, covariance);
  return shift.dot(equations.vector);
}

}  // namespace harker
