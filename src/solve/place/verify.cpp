#include "solve/place/verify.hpp"

#include <algorithm>

#include "solve/place/packing.hpp"
#include "solve/place/rigid_body.hpp"

namespace harker::place {
namespace {

// The first two follow Oeffner et al. 2018, Acta Cryst. D74, 245.
constexpr double sure_z = 8;
constexpr double sure_gain = 45;
constexpr double promising_z = 6.5;
/// For a part of a body that is itself beyond doubt: its place was not picked from millions.
constexpr double inherited_z = 4;

std::vector<Copy> without(std::vector<Copy> copies, std::size_t which) {
  copies.erase(copies.begin() + which);
  return copies;
}

/// Replaces a copy by its parts, less those that a special position makes twice or that do not pack.
void divide(const Problem& problem, Solution& solution, std::size_t which) {
  const Copy whole = solution.copies[which];
  const Body& body = problem.bodies[whole.body];
  std::vector<Copy> copies = without(solution.copies, which);
  for (const std::size_t index : body.parts) {
    Copy part = whole;
    part.body = index;
    part.pose = pose_of_part(body, whole.pose, problem.bodies[index]);
    part.quality.fraction *= problem.bodies[index].volume / body.volume;
    if (clash_of(problem, problem.groups[solution.group], part, copies) <= most_clash)
      copies.insert(copies.begin() + which++, part);
  }
  solution.copies = std::move(copies);
}

/// Positive if the data support the copy.
double support(const Solution& solution, const Copy& copy) {
  const bool has_sure_sibling = std::ranges::any_of(
      solution.copies, [&](const Copy& other) { return other.find == copy.find && is_beyond_doubt(other); });
  if (copy.evidence.gain <= 0 || copy.clash > most_clash) return -1;
  return copy.evidence.z / (has_sure_sibling ? inherited_z : promising_z) - 1;
}

void drop_unsupported(const Problem& problem, Solution& solution) {
  weigh_copies(problem, solution);
  while (!solution.copies.empty()) {
    const auto weakest = std::ranges::min_element(solution.copies, {},
                                                  [&](const Copy& copy) { return support(solution, copy); });
    if (support(solution, *weakest) > 0) return;
    solution.copies.erase(weakest);
    refine_solution(problem, solution);
    weigh_copies(problem, solution);
  }
}

/// On few reflections first, which draws in a piece from further away.
void refine_from_afar(const Problem& problem, Solution& solution) {
  constexpr double coarse_d_min = 5;
  const Floats& s2 = problem.reflections.s2;
  const Range coarse{
      0, static_cast<std::size_t>((s2 < 1 / (coarse_d_min * coarse_d_min)).count()) / block * block};
  constexpr std::size_t least_per_copy = 200;
  if (coarse.count > least_per_copy * solution.copies.size())
    refine_copies(problem, problem.groups[solution.group], Prediction(coarse), solution.copies);
  refine_solution(problem, solution);
}

}  // namespace

bool is_beyond_doubt(const Copy& copy) {
  return copy.evidence.z >= sure_z && copy.evidence.gain - clash_penalty(copy.clash) >= sure_gain;
}

void weigh_copies(const Problem& problem, Solution& solution) {
  const Symmetry& symmetry = problem.groups[solution.group];
  for (std::size_t i = 0; i < solution.copies.size(); ++i) {
    solution.copies[i].evidence = weigh_copy(problem, symmetry, solution.copies, i);
    solution.copies[i].clash = clash_of(problem, symmetry, solution.copies[i], without(solution.copies, i));
  }
}

std::optional<Solution> verified(const Problem& problem, Solution& solution, int first_new_find) {
  const std::size_t newest = solution.copies.size() - 1;
  solution.copies[newest].evidence =
      weigh_copy(problem, problem.groups[solution.group], solution.copies, newest);
  if (solution.copies[newest].evidence.z < promising_z) return std::nullopt;

  Solution result = solution;
  for (std::size_t i = newest + 1; i-- > 0;)
    if (problem.bodies[result.copies[i].body].level == Body::Level::Assembly) divide(problem, result, i);
  if (result.copies.size() != 1 || result.copies.front().body != solution.copies.front().body) {
    refine_solution(problem, result);
    drop_unsupported(problem, result);
  }
  const auto is_new_and_sure = [&](const Copy& copy) {
    return copy.find >= first_new_find && is_beyond_doubt(copy);
  };
  if (std::ranges::none_of(result.copies, is_new_and_sure)) return std::nullopt;
  return result;
}

void free_domains(const Problem& problem, Solution& solution, int first_new_find) {
  // A chain is bent at a hinge only for much more than its eight new parameters would gain by chance.
  constexpr double least_gain = 25;
  constexpr double least_share = 0.15;
  bool changed = false;
  for (std::size_t i = 0; i < solution.copies.size();) {
    const Copy& copy = solution.copies[i];
    Solution trial = solution;
    if (copy.find >= first_new_find && !problem.bodies[copy.body].parts.empty()) {
      divide(problem, trial, i);
      if (!trial.copies.empty()) refine_from_afar(problem, trial);
    }
    if (!trial.copies.empty() && trial.llg > solution.llg + least_gain + least_share * copy.evidence.gain) {
      solution = std::move(trial);
      changed = true;
    } else {
      ++i;
    }
  }
  if (!changed) return;
  Solution pruned = solution;
  drop_unsupported(problem, pruned);
  if (!pruned.copies.empty()) solution = std::move(pruned);
}

}  // namespace harker::place
