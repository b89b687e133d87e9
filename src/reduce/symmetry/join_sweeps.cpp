#include "reduce/symmetry/join_sweeps.hpp"

#include <fmt/format.h>

#include <Eigen/Cholesky>
#include <algorithm>
#include <gemmi/stats.hpp>
#include <unordered_map>

#include "compute/parallel.hpp"
#include "reduce/symmetry/laue_group.hpp"

namespace harker {
namespace {

using Reindexing = Eigen::Matrix3i;  ///< takes an index, as a column, to the new axes

gemmi::Miller reindexed(const Reindexing& matrix, const gemmi::Miller& hkl) {
  const Eigen::Vector3i result = matrix * Eigen::Vector3i(hkl.data());
  return {result[0], result[1], result[2]};
}

/// Every proper change of axes that makes one reduced cell nearly the other.
std::vector<Reindexing> matching_axes(const gemmi::UnitCell& from, const gemmi::UnitCell& to) {
  constexpr double tolerance = 0.05;  // of the metric, so 2.5% of an edge or 3 degrees
  const auto metric = [](const gemmi::UnitCell& cell) -> Matrix3 {
    return to_eigen(cell.metric_tensor().as_mat33());
  };
  const Matrix3 have = metric(from);
  const Matrix3 want = metric(to);
  const Vector3 lengths = want.diagonal().cwiseSqrt();
  std::vector<Reindexing> matches;
  for (int code = 0; code < 19683; ++code) {  // nine elements of -1, 0 or 1
    Reindexing matrix;
    for (int i = 0, rest = code; i < 9; ++i, rest /= 3) matrix(i) = rest % 3 - 1;
    if (matrix.determinant() != 1) continue;
    const Matrix3 error = matrix.cast<double>() * have * matrix.cast<double>().transpose() - want;
    if (error.cwiseQuotient(lengths * lengths.transpose()).cwiseAbs().maxCoeff() < tolerance)
      matches.push_back(matrix);
  }
  return matches;
}

/// Well-measured intensities over the mean of their neighbours in resolution, flattened so that no few
/// decide.
std::vector<std::pair<gemmi::Miller, double>> normalised(const UnmergedData& data) {
  constexpr std::size_t shell_size = 200;
  std::vector<std::pair<double, const Observation*>> order;
  order.reserve(data.observations.size());
  for (const Observation& each : data.observations)
    order.emplace_back(data.cell.calculate_1_d2(each.hkl), &each);
  std::ranges::sort(order);
  std::vector<std::pair<gemmi::Miller, double>> result;
  for (std::size_t first = 0; first < order.size(); first += shell_size) {
    const auto shell = std::span(order).subspan(first, std::min(shell_size, order.size() - first));
    double intensity = 0;
    double sigma = 0;
    for (const auto& [s2, each] : shell) intensity += each->intensity, sigma += each->sigma;
    if (intensity < 2 * sigma) continue;
    for (const auto& [s2, each] : shell)
      result.emplace_back(
          each->hkl,
          std::sqrt(std::max(0.0, each->intensity * static_cast<double>(shell.size()) / intensity)));
  }
  return result;
}

/// Agreement with the joined data under each reindexing. Symmetry that they already show multiplies the
/// pairs.
std::vector<gemmi::Correlation> agreements(const UnmergedData& joined, const UnmergedData& sweep,
                                           const std::vector<Reindexing>& choices) {
  const LaueAnalysis analysis = analyse_laue_group(joined);
  const LaueCandidate& likeliest = analysis.candidates.front();
  const Rotations rotations =
      likeliest.probability > 0.95 ? likeliest.rotations : Rotations{gemmi::Op::identity()};
  const auto unique_index = [&](const gemmi::Miller& hkl) {
    gemmi::Miller greatest{};
    for (const gemmi::Op& rotation : rotations) {
      const gemmi::Miller mate = rotation.apply_to_hkl(analysis.lattice.from_input.apply_to_hkl(hkl));
      greatest = std::max({greatest, mate, gemmi::Miller{-mate[0], -mate[1], -mate[2]}});
    }
    return greatest;
  };
  std::unordered_map<gemmi::Miller, double, gemmi::MillerHash> known;
  for (const auto& [hkl, value] : normalised(joined)) known.emplace(unique_index(hkl), value);

  constexpr std::size_t most_reflections = 20000;
  const auto fresh = normalised(sweep);
  std::vector<gemmi::Correlation> correlations(choices.size());
  parallel_for(choices.size(), [&](std::size_t choice) {
    for (std::size_t i = 0; i < fresh.size(); i += fresh.size() / most_reflections + 1)
      if (const auto match = known.find(unique_index(reindexed(choices[choice], fresh[i].first)));
          match != known.end())
        correlations[choice].add_point(match->second, fresh[i].second);
  });
  return correlations;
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
  constexpr int fewest_pairs = 20;
  constexpr double least_correlation = 0.4;
  std::vector<Reindexing> choices = matching_axes(sweep.cell, joined.cell);
  if (choices.empty())
    return fmt::format(
        "its reduced cell, {:.1f} {:.1f} {:.1f} {:.1f} {:.1f} {:.1f}, is not that of the first sweep",
        sweep.cell.a, sweep.cell.b, sweep.cell.c, sweep.cell.alpha, sweep.cell.beta, sweep.cell.gamma);
  const Matrix3 basis = sweep.batches.front().geometry->reciprocal_basis;
  const auto in_place = std::ranges::find_if(choices, [&](const Reindexing& choice) {
    return (expected_basis * choice.cast<double>() * basis.inverse() - Matrix3::Identity()).norm() <
           same_mounting;
  });
  if (in_place != choices.end()) choices = {*in_place};

  const std::vector<gemmi::Correlation> scores = agreements(joined, sweep, choices);
  const auto sureness = [](const gemmi::Correlation& score) {
    return score.n < fewest_pairs ? -1 : score.coefficient() - 2 / std::sqrt(score.n);
  };
  const auto best = std::ranges::max_element(scores, {}, sureness);
  if (best->n < fewest_pairs && choices.size() > 1)
    return "it shares too few reflections with the sweeps before it to be indexed like them";
  if (best->n >= fewest_pairs && best->coefficient() < least_correlation)
    return fmt::format("its intensities correlate at only {:.2f} with those of the sweeps before it",
                       best->coefficient());
  append(joined, std::move(sweep), choices[best - scores.begin()]);
  return {};
}

}  // namespace harker
