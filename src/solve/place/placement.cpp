#include "solve/place/placement.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "solve/place/assemble.hpp"
#include "solve/place/bodies.hpp"
#include "solve/place/likelihood.hpp"
#include "solve/place/packing.hpp"
#include "solve/place/rigid_body.hpp"
#include "solve/place/search.hpp"
#include "solve/place/sequence.hpp"
#include "solve/place/verify.hpp"

namespace harker {
namespace place {
namespace {

std::vector<Component> components_of(const std::vector<ModelToPlace>& requests,
                                     const std::vector<SearchModel>& models) {
  std::vector<Component> components;
  for (std::size_t i = 0; i < models.size(); ++i) {
    auto home = std::ranges::find_if(components, [&](const Component& component) {
      // Two models that each come with a number of copies are both meant to be there.
      return !(component.copies && requests[i].copies) &&
             std::ranges::any_of(component.models, [&](std::size_t other) {
               return sequences_match(models[other], models[i]);
             });
    });
    if (home == components.end()) home = components.emplace(home);
    home->models.push_back(i);
    if (requests[i].copies) home->copies = requests[i].copies;
  }
  return components;
}

/// As many as the smallest molecule needs to be judged by, if it is an ordinary homologue.
Reflections useful_reflections(const MergedData& data, const std::vector<Symmetry>& groups,
                               const std::vector<Body>& bodies) {
  constexpr double finest_d_min = 2;
  constexpr std::size_t most = 60000;
  constexpr double ample_gain = 400;
  constexpr Likeness homologue{0.45, 0.7};
  Reflections reflections = normalised_reflections(data, groups, finest_d_min, most);
  if (reflections.size() == 0) return reflections;
  Range range;
  for (const Body& body : bodies)
    if (body.level == Body::Level::Molecule)
      range.count = std::max(
          range.count,
          range_for_gain(reflections, {}, prior_quality(body, groups.front(), homologue), ample_gain).count);
  reflections.keep(range);
  return reflections;
}

/// The last body, where its file has it.
Solution fixed_part(const Problem& problem) {
  const Body& body = problem.bodies.back();
  Solution solution{0,
                    {{.body = problem.bodies.size() - 1,
                      .pose = {body.axes, body.centre},
                      .quality = prior_quality(body, problem.groups.front(), close_model),
                      .find = fixed_find}}};
  refine_solution(problem, solution, 0, problem.reflections.all());
  solution.copies.front().pose = {body.axes, body.centre};  // only its quality was in question
  refine_solution(problem, solution, 1, problem.reflections.all());
  return solution;
}

PlacedPiece piece_of(const Problem& problem, const Copy& copy) {
  const Body& body = problem.bodies[copy.body];
  return {body.model,
          body.name,
          "",
          copy.evidence.rotation_z,
          copy.evidence.z,
          copy.evidence.gain,
          copy.quality.fraction,
          copy.quality.rmsd,
          copy.clash};
}

SearchStep step_of(const Problem& problem, const Step& step) {
  SearchStep result{step.known, step.d_min, step.orientations,
                    piece_of(problem, step.best ? step.best->copies.back() : Copy{step.body})};
  if (step.best) {
    result.group = problem.groups[step.best->group].group;
    result.llg = step.best->llg;
    result.accepted = step.accepted;
  }
  return result;
}

/// A small piece finds more chance likenesses in a large crystal, so it needs a wider margin.
bool is_slight(const Problem& problem, const Solution& solution) {
  constexpr double little_occupancy = 0.15;
  constexpr double ample_z = 13;
  return occupancy_of(problem, solution) < little_occupancy &&
         std::ranges::none_of(solution.copies, [](const Copy& copy) { return copy.evidence.z > ample_z; });
}

/// Sets the verdict, and returns the solution that it is about.
Solution judge(const Problem& problem, const std::vector<Component>& components, const SearchResult& found,
               Placement& placement) {
  if (first_of_find(found.sure, 0) == found.sure.copies.size()) {
    placement.r_free_can_judge = found.sure.copies.empty();
    if (!found.guess) {
      placement.doubt = "no placement packs in the cell";
      return {};
    }
    Solution guess = *found.guess;
    weigh_copies(problem, guess, guess.copies.size() - 1);
    constexpr double hopeless_z = 5;
    const Evidence& evidence = guess.copies.back().evidence;
    placement.verdict = evidence.z < hopeless_z ? Verdict::Failed : Verdict::Uncertain;
    placement.doubt = fmt::format("the best placement, with LLG {:.0f} and TF Z {:.1f}, could be chance",
                                  guess.llg, evidence.z);
    return guess;
  }
  placement.verdict = Verdict::Uncertain;
  if (found.rival) {
    placement.r_free_can_judge = false;
    placement.doubt =
        fmt::format("space group {} is about as likely", problem.groups[found.rival->group].group->xhm());
  } else if (std::ranges::any_of(components,
                                 [&](const Component& c) { return is_missing(problem, found.sure, c); })) {
    placement.doubt = "not every model or copy was found";
    placement.lacks_copies = true;
  } else if (is_slight(problem, found.sure)) {
    placement.doubt = "what was found fills little of the crystal";
  } else if (packs_badly(problem, found.sure)) {
    placement.doubt = "the molecules overlap";
  } else {
    placement.verdict = Verdict::Solved;
  }
  return found.sure;
}

Placement attempt(const MergedData& data, const std::vector<const gemmi::SpaceGroup*>& candidates,
                  const std::vector<SearchModel>& models, const std::vector<Component>& components,
                  const PlacementOptions& options, const Progress& progress) {
  Placement placement;
  std::vector<Body> bodies;
  for (std::size_t i = 0; i < models.size(); ++i) {
    add_bodies(models[i], i, bodies);
    placement.notes.push_back(models[i].notes);
  }
  if (options.fixed)
    bodies.emplace_back(whole_body(prepare_for_search(*options.fixed))).model = models.size();
  std::vector<Symmetry> groups;
  groups.reserve(candidates.size());
  for (const gemmi::SpaceGroup* group : candidates) groups.push_back(symmetry_of(data.cell, *group));
  Reflections reflections = useful_reflections(data, groups, bodies);
  if (reflections.size() == 0) {
    placement.doubt = "the data hold too few reflections between 25 and 2 A";
    return placement;
  }
  const Problem problem(std::move(reflections), std::move(groups), std::move(bodies));

  const SearchResult found =
      search(problem, components, options.fixed ? fixed_part(problem) : Solution{}, progress);
  placement.d_min = problem.reflections.d_min(problem.reflections.all());
  placement.group_llg = found.group_llg;
  for (const Step& step : found.steps) placement.steps.push_back(step_of(problem, step));

  Solution solution = judge(problem, components, found, placement);
  if (solution.copies.empty()) return placement;
  gather(problem, solution);
  Assembled assembled =
      assemble(problem, models, solution, options.fixed ? *options.fixed : gemmi::Structure{});
  placement.model = std::move(assembled.structure);
  placement.group = problem.groups[solution.group].group;
  placement.llg = solution.llg;
  placement.z = std::ranges::max(std::span(solution.copies).subspan(first_of_find(solution, 0)), {},
                                 [](const Copy& copy) { return copy.evidence.z; })
                    .evidence.z;
  placement.trimmed = assembled.trimmed;
  placement.solvent_fraction = 1 - occupancy_of(problem, solution);
  placement.copies = molecule_count(problem, solution);
  for (std::size_t i = first_of_find(solution, 0); i < solution.copies.size(); ++i)
    placement.pieces.emplace_back(piece_of(problem, solution.copies[i])).chains = assembled.chains[i];
  for (const Component& component : components)
    if (amount_of(problem, solution, component) == 0)
      placement.absent_models.push_back(component.models.front());
  return placement;
}

/// Lets one model stand for its alternatives, as their mean. Returns whether any of them could be superposed.
bool form_ensemble(std::size_t leader, std::vector<SearchModel>& models, std::vector<Component>& components) {
  Component& component = *std::ranges::find_if(
      components, [&](const Component& c) { return std::ranges::count(c.models, leader) > 0; });
  int added = 0;
  for (const std::size_t other : component.models)
    added += other != leader && add_to_ensemble(models[leader], models[other]);
  component.models = {leader};
  models[leader].notes.push_back(
      fmt::format("the last search is with the mean of this and {} of its alternatives", added));
  return added > 0;
}

}  // namespace
}  // namespace place

bool can_be_placed(const gemmi::Structure& model) {
  return !place::prepare_for_search(model).structure.first_model().chains.empty();
}

Placement place_models(const MergedData& data, const std::vector<const gemmi::SpaceGroup*>& candidates,
                       const std::vector<ModelToPlace>& models, const PlacementOptions& options,
                       const Progress& progress) {
  using namespace place;
  std::vector<SearchModel> prepared;
  prepared.reserve(models.size());
  for (const ModelToPlace& model : models)
    prune_to_sequences(prepared.emplace_back(prepare_for_search(*model.structure)), options.sequences);
  std::vector<Component> components = components_of(models, prepared);
  Placement first = attempt(data, candidates, prepared, components, options, progress);
  if (first.verdict == Verdict::Solved || first.pieces.empty() ||
      !form_ensemble(first.pieces.front().model, prepared, components))
    return first;
  Placement second = attempt(data, candidates, prepared, components, options, progress);
  if (second.verdict != Verdict::Solved && second.llg <= first.llg) return first;
  second.steps.insert(second.steps.begin(), first.steps.begin(), first.steps.end());
  return second;
}

}  // namespace harker
