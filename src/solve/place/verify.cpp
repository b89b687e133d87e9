#include "solve/place/verify.hpp"

#include <algorithm>

#include "solve/place/packing.hpp"
#include "solve/place/rigid_body.hpp"

namespace harker::place {
namespace {

/// Below this a copy is not worth refining with the rest.
constexpr double promising_z = 6;
// To stay beside a copy that is beyond doubt, a copy must be above chance. Less is asked of a part of that
// copy's own find, whose place was not picked from millions.
constexpr double inherited_z = 5;
constexpr double supported_gain = 15;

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
    part.evidence.gain *= problem.bodies[index].volume / body.volume;
    if (clash_of(problem, problem.groups[solution.group], part, copies) <= most_clash)
      copies.insert(copies.begin() + which++, part);
  }
  solution.copies = std::move(copies);
}

/// The image of `other` that is parallel to `copy`, or a known pseudo-translation away from it.
std::optional<Image> as_partner(const Problem& problem, const Symmetry& symmetry, const Copy& copy,
                                const Copy& other) {
  constexpr double near = 5;               // A
  constexpr double parallel_trace = 2.88;  // of a rotation by 20 degrees
  const std::optional<Vector3>& translation = problem.reflections.pseudo_translation;
  for (const Mate& mate : symmetry.mates) {
    const Matrix3 rotation = symmetry.orthogonalise * mate.rotation * symmetry.fractionalise;
    if (other.body == copy.body &&
        (rotation * other.pose.rotation * copy.pose.rotation.transpose()).trace() > parallel_trace)
      return Image{rotation, symmetry.orthogonalise * mate.shift};
    if (!translation) continue;
    for (const double sign : {1, -1}) {
      const Vector3 place = copy.pose.centre + sign * symmetry.orthogonalise * mate.rotation * *translation;
      const std::vector<Image> images = images_near(symmetry, other.pose.centre, place, near);
      if (!images.empty()) return images.front();
    }
  }
  return std::nullopt;
}

/// Any two parallel copies explain a pseudo-translation, right or wrong, so such copies are also weighed as
/// one.
Evidence weigh_copy(const Problem& problem, const Solution& solution, std::size_t which,
                    const Prediction& whole) {
  const Symmetry& symmetry = problem.groups[solution.group];
  std::vector<Copy> together{solution.copies[which]};
  for (const Copy& other : without(solution.copies, which))
    if (const std::optional<Image> image = as_partner(problem, symmetry, solution.copies[which], other))
      together.emplace_back(other).pose = {image->rotation * other.pose.rotation,
                                           (*image)(other.pose.centre)};
  const auto weigh_first = [&](std::size_t count) {
    const std::span<const Copy> moving(together.data(), count);
    Prediction others(whole.range);  // exactly nothing if all copies move
    if (count < solution.copies.size()) (others += whole) -= predict(problem, symmetry, moving, whole.range);
    return weigh(problem, symmetry, moving, others);
  };
  const Evidence alone = weigh_first(1);
  if (together.size() == 1) return alone;
  const Evidence jointly = weigh_first(together.size());
  return {alone.rotation_z, std::min(alone.z, jointly.z), std::min(alone.gain, jointly.gain), alone.chance};
}

/// Positive if the data support the copy.
double support(const Solution& solution, const Copy& copy) {
  const bool has_sure_sibling = std::ranges::any_of(
      solution.copies, [&](const Copy& other) { return other.find == copy.find && is_beyond_doubt(other); });
  const double by_z =
      copy.evidence.z / (has_sure_sibling ? inherited_z : std::sqrt(2 * copy.evidence.chance));
  return copy.clash > most_clash ? -1 : std::min(by_z, copy.evidence.gain / supported_gain) - 1;
}

/// Refines and weighs the copies from `first` on, and drops the weakest until all of them are supported.
void settle(const Problem& problem, Solution& solution, std::size_t first) {
  for (;;) {
    refine_solution(problem, solution, first, problem.reflections.all());
    weigh_copies(problem, solution, first);
    const auto weakest = std::ranges::min_element(solution.copies.begin() + first, solution.copies.end(), {},
                                                  [&](const Copy& copy) { return support(solution, copy); });
    if (weakest == solution.copies.end() || support(solution, *weakest) > 0) return;
    solution.copies.erase(weakest);
  }
}

/// On few reflections first, which draws in a piece from further away.
void refine_from_afar(const Problem& problem, Solution& solution, std::size_t first) {
  constexpr double coarse_d_min = 5.5;
  constexpr std::size_t least_count = 600;
  const Floats& s2 = problem.reflections.s2;
  const Range coarse{
      0, static_cast<std::size_t>((s2 < 1 / (coarse_d_min * coarse_d_min)).count()) / block * block};
  if (coarse.count > least_count) refine_solution(problem, solution, first, coarse);
  refine_solution(problem, solution, first, problem.reflections.all());
}

}  // namespace

// For an ordinary search the two margins come to a z of 8.2 and a gain of 45, close to the limits of Oeffner
// et al. 2018, Acta Cryst. D74, 245. A gain needs the wider one, since errors of normalisation add to it.
double sure_gain(const Evidence& evidence) {
  constexpr double margin = 16;
  return evidence.chance + margin;
}

bool is_beyond_doubt(const Copy& copy) {
  constexpr double sure_log_odds = 5;
  const Evidence& evidence = copy.evidence;
  return evidence.log_odds() >= sure_log_odds &&
         evidence.gain - clash_penalty(copy.clash, evidence.gain) >= sure_gain(evidence);
}

bool is_overwhelming(const Copy& copy) {
  constexpr double twice_chance_z = 14;
  return is_beyond_doubt(copy) && copy.z_when_found >= twice_chance_z;
}

void weigh_copies(const Problem& problem, Solution& solution, std::size_t first) {
  const Symmetry& symmetry = problem.groups[solution.group];
  const Prediction whole = predict(problem, symmetry, solution.copies, problem.reflections.all());
  for (std::size_t i = first; i < solution.copies.size(); ++i) {
    solution.copies[i].evidence = weigh_copy(problem, solution, i, whole);
    solution.copies[i].clash = clash_of(problem, symmetry, solution.copies[i], without(solution.copies, i));
  }
}

std::optional<Solution> verified(const Problem& problem, Solution& solution, int first_new_find) {
  const std::size_t newest = solution.copies.size() - 1;
  const Symmetry& symmetry = problem.groups[solution.group];
  solution.copies[newest].evidence = weigh_copy(
      problem, solution, newest, predict(problem, symmetry, solution.copies, problem.reflections.all()));
  solution.copies[newest].z_when_found = solution.copies[newest].evidence.z;
  if (solution.copies[newest].evidence.z < promising_z) return std::nullopt;

  Solution result = solution;
  const std::size_t first = first_of_find(solution, first_new_find);
  for (std::size_t i = newest + 1; i-- > first;)
    if (problem.bodies[result.copies[i].body].level == Body::Level::Assembly) divide(problem, result, i);
  if (first < newest || problem.bodies[solution.copies[newest].body].level == Body::Level::Assembly)
    settle(problem, result, first);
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
  const std::size_t first = first_of_find(solution, first_new_find);
  Solution freed = solution;
  bool changed = false;
  for (std::size_t i = first; i < freed.copies.size();) {
    const Copy& copy = freed.copies[i];
    Solution trial = freed;
    if (!problem.bodies[copy.body].parts.empty()) {
      divide(problem, trial, i);
      refine_from_afar(problem, trial, first);
    }
    if (trial.llg > freed.llg + least_gain + least_share * copy.evidence.gain) {
      freed = std::move(trial);
      changed = true;
    } else {
      ++i;
    }
  }
  if (!changed) return;
  settle(problem, freed, first);
  if (freed.llg > solution.llg && freed.copies.size() > first) solution = std::move(freed);
}

void finish(const Problem& problem, Solution& solution) {
  if (solution.copies.size() < 2) return;
  Solution settled = solution;
  settle(problem, settled, first_of_find(settled, 0));
  if (!settled.copies.empty()) solution = std::move(settled);
}

}  // namespace harker::place
