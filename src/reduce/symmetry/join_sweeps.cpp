#include "reduce/symmetry/join_sweeps.hpp"

#include <fmt/format.h>

#include <Eigen/Cholesky>
#include <algorithm>

namespace harker {
namespace {

using Reindexing = Eigen::Matrix3i;  ///< takes an index, as a column, to the new axes

gemmi::Miller reindexed(const Reindexing& matrix, const gemmi::Miller& hkl) {
  const Eigen::Vector3i result = matrix * Eigen::Vector3i(hkl.data());
  return {result[0], result[1], result[2]};
}

/// Every proper change of axes that makes one reduced cell nearly the other, the nearest first.
std::vector<Reindexing> matching_axes(const gemmi::UnitCell& from, const gemmi::UnitCell& to) {
  constexpr double tolerance = 0.05;  // of the metric, so 2.5% of an edge or 3 degrees
  const auto metric = [](const gemmi::UnitCell& cell) -> Matrix3 {
    return to_eigen(cell.metric_tensor().as_mat33());
  };
  const Matrix3 have = metric(from);
  const Matrix3 want = metric(to);
  const Vector3 lengths = want.diagonal().cwiseSqrt();
  const auto misfit = [&](const Reindexing& matrix) {
    const Matrix3 error = matrix.cast<double>() * have * matrix.cast<double>().transpose() - want;
    return error.cwiseQuotient(lengths * lengths.transpose()).cwiseAbs().maxCoeff();
  };
  std::vector<Reindexing> matches;
  for (int code = 0; code < 19683; ++code) {  // nine elements of -1, 0 or 1
    Reindexing matrix;
    for (int i = 0, rest = code; i < 9; ++i, rest /= 3) matrix(i) = rest % 3 - 1;
    if (matrix.determinant() == 1 && misfit(matrix) < tolerance) matches.push_back(matrix);
  }
  std::ranges::stable_sort(matches, {}, misfit);
  return matches;
}

void append(UnmergedData& joined, UnmergedData sweep, const Reindexing& reindexing) {
  const Batch last = joined.batches.back();
  const int offset = (last.number / 1000 + 1) * 1000 - sweep.batches.front().number / 1000 * 1000;
  for (Observation& each : sweep.observations) {
    each.hkl = reindexed(reindexing, each.hkl);
    each.batch += static_cast<int>(joined.batches.size());
  }
  for (Batch& batch : sweep.batches) {
    batch.number += offset;
    batch.sweep = last.sweep + 1;
    batch.geometry->reciprocal_basis *= reindexing.cast<double>().inverse();
  }
  const Matrix3 theirs = reindexing.cast<double>() * to_eigen(sweep.cell.orth.mat).transpose();
  const Matrix3 ours = to_eigen(joined.cell.orth.mat).transpose();
  const auto share = static_cast<double>(sweep.observations.size()) /
                     static_cast<double>(sweep.observations.size() + joined.observations.size());
  const Matrix3 edges =
      ((1 - share) * ours * ours.transpose() + share * theirs * theirs.transpose()).eval().llt().matrixL();
  joined.cell.set_from_vectors(to_gemmi_vector(edges.row(0)), to_gemmi_vector(edges.row(1)),
                               to_gemmi_vector(edges.row(2)));
  joined.batches.insert(joined.batches.end(), sweep.batches.begin(), sweep.batches.end());
  joined.observations.insert(joined.observations.end(), sweep.observations.begin(), sweep.observations.end());
}

}  // namespace

std::optional<std::string> join_sweep(UnmergedData& joined, UnmergedData sweep,
                                      const Matrix3& expected_basis) {
  constexpr double same_mounting = 0.1;  // about four degrees
  const std::vector<Reindexing> choices = matching_axes(sweep.cell, joined.cell);
  if (choices.empty())
    return fmt::format(
        "its reduced cell, {:.1f} {:.1f} {:.1f} {:.1f} {:.1f} {:.1f}, is not that of the first sweep",
        sweep.cell.a, sweep.cell.b, sweep.cell.c, sweep.cell.alpha, sweep.cell.beta, sweep.cell.gamma);
  const Matrix3 basis = sweep.batches.front().geometry->reciprocal_basis;
  const auto in_place = std::ranges::find_if(choices, [&](const Reindexing& choice) {
    return (expected_basis * choice.cast<double>() * basis.inverse() - Matrix3::Identity()).norm() <
           same_mounting;
  });
  append(joined, std::move(sweep), in_place != choices.end() ? *in_place : choices.front());
  return {};
}

}  // namespace harker
