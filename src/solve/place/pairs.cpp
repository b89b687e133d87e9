#include "solve/place/pairs.hpp"

#include <algorithm>
#include <numeric>

#include "base/units.hpp"
#include "solve/place/rigid_body.hpp"

namespace harker::place {
namespace {

/// Normalised with the fringes that the data show, for models that have those of an exact translation.
Reflections with_fringes(Reflections reflections, const Symmetry& symmetry) {
  constexpr float least_fringe = 0.02F;
  Floats fringes = Floats::Ones(reflections.size());
  for (const Mate& mate : symmetry.mates) {
    const Shift t = to_shift(2 * pi * mate.rotation * *reflections.pseudo_translation);
    fringes +=
        (t[0] * reflections.h + t[1] * reflections.k + t[2] * reflections.l).cos() / symmetry.mates.size();
  }
  fringes = fringes.max(least_fringe);
  reflections.e /= reflections.modulation.sqrt();
  reflections.scale /= (2 * fringes).sqrt();
  reflections.solvent *= (fringes / reflections.modulation).sqrt();
  return reflections;
}

/// The mates of a translation that differ by more than its sign. An orientation may belong to any of them.
std::vector<Vector3> distinct_mates(const Symmetry& symmetry, const Vector3& translation) {
  constexpr double same = 1;  // A
  std::vector<Vector3> found;
  for (const Mate& mate : symmetry.mates) {
    const Vector3 turned = mate.rotation * translation;
    const auto is_known = [&](const Vector3& other) {
      return std::min((symmetry.orthogonalise * symmetry.reduced(turned - other)).norm(),
                      (symmetry.orthogonalise * symmetry.reduced(turned + other)).norm()) < same;
    };
    if (std::ranges::none_of(found, is_known)) found.push_back(turned);
  }
  return found;
}

/// Gives every copy a partner, as if the translation were part of the symmetry.
Symmetry with_partners(const Symmetry& symmetry, const Vector3& translation) {
  Symmetry result = symmetry;
  for (const Mate& mate : symmetry.mates)
    result.mates.push_back({mate.rotation, mate.shift + mate.rotation * translation});
  return result;
}

}  // namespace

Extensions first_pairs(const Problem& problem, std::size_t body, const Effort& effort,
                       const std::vector<std::size_t>& groups) {
  const Symmetry& any = problem.groups.front();
  const std::vector<Vector3> translations = distinct_mates(any, *problem.reflections.pseudo_translation);
  std::vector<Symmetry> doubled;
  for (const std::size_t group : groups)
    for (const Vector3& translation : translations)
      doubled.push_back(with_partners(problem.groups[group], translation));
  std::vector<std::size_t> all(doubled.size());
  std::iota(all.begin(), all.end(), 0);
  Extensions result =
      extend({problem, with_fringes(problem.reflections, any), std::move(doubled)}, {}, body, effort, all);

  std::vector<Solution> pairs;
  for (const Solution& found : result.solutions) {
    const std::size_t group = groups[found.group / translations.size()];
    if (std::ranges::count(pairs, group, &Solution::group) > 0) continue;
    Copy copy = found.copies.front();
    copy.quality.fraction /= 2;
    Solution& pair = pairs.emplace_back(Solution{group, {copy, copy}});
    pair.copies.back().pose.centre += any.orthogonalise * translations[found.group % translations.size()];
    pair.copies.back().find = 1;
    refine_solution(problem, pair, 0, problem.reflections.all());
  }
  result.solutions = std::move(pairs);
  return result;
}

}  // namespace harker::place
