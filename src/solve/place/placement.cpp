#include "solve/place/placement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <gemmi/modify.hpp>

#include "solve/place/assemble.hpp"
#include "solve/place/bodies.hpp"
#include "solve/place/likelihood.hpp"
#include "solve/place/origin.hpp"
#include "solve/place/packing.hpp"
#include "solve/place/rigid_body.hpp"

#include "solve/place/sequence.hpp"
#include "solve/place/verdict.hpp"
#include "statistics/falloff.hpp"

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

/// What one call of place_models works on.
struct Task {
  const MergedData& data;
  const std::vector<const gemmi::SpaceGroup*>& groups;
  const PlacementOptions& options;
  std::vector<SearchModel> models;
  std::vector<Component> components;
};

std::vector<Body> bodies_of(const Task& task, double asu_volume) {
  std::vector<Body> bodies;
  for (std::size_t i = 0; i < task.models.size(); ++i) add_bodies(task.models[i], i, bodies);
  for (Body& body : bodies) body.rmsd = expected_rmsd(task.models[body.model]);
  if (task.options.fixed)
    bodies.emplace_back(whole_body(prepare_for_search(*task.options.fixed))).model = task.models.size();
  // Sequences give the composition only if they account for every model.
  if (std::ranges::all_of(task.models, [](const SearchModel& model) { return model.identity.has_value(); }))
    for (Body& body : bodies)
      body.crystal_occupancy = likeliest_occupancy(task.options.sequences, asu_volume);
  return bodies;
}

Candidate candidate_of(const Task& task, const Problem& problem, Judged judged) {
  Solution& solution = judged.solution;
  const Symmetry& symmetry = problem.groups[solution.group];
  gather(problem, solution);
  Assembled assembled =
      assemble(problem, task.models, solution, task.options.fixed ? *task.options.fixed : gemmi::Structure{});
  Candidate candidate{.model = std::move(assembled.structure),
                      .setting = {symmetry.group},
                      .llg = solution.llg,
                      .solvent_fraction = 1 - occupancy_of(problem, solution),
                      .copies = molecule_count(problem, solution),
                      .trimmed = assembled.trimmed,
                      .standing = judged.standing};
  Prediction so_far(problem.reflections.all());
  for (std::size_t i = 0; i < solution.copies.size(); ++i) {
    const Copy& copy = solution.copies[i];
    so_far += predict(problem, symmetry, {&copy, 1}, so_far.range);
    if (copy.find == fixed_find) continue;
    PlacedPiece& piece = candidate.pieces.emplace_back(piece_of(problem, copy));
    piece.chains = assembled.chains[i];
    piece.r = r_factor_of(problem.reflections, so_far);
    candidate.z = std::max(candidate.z, piece.z);
    if (task.options.fixed || candidate.is_on_input_origin) continue;
    const Body& body = problem.bodies[copy.body];
    if (const std::optional<Homecoming> home =
            way_home(task.data, symmetry, body, copy.pose, task.models[body.model].structure,
                     task.options.may_reindex)) {
      gemmi::transform_pos_and_adp(candidate.model, home->motion);
      candidate.setting = home->setting;
      candidate.is_on_input_origin = true;
    }
  }
  for (const Component& component : task.components)
    if (amount_of(problem, solution, component) == 0)
      candidate.absent_models.push_back(component.models.front());
  return candidate;
}

Placement attempt(const Task& task, const Progress& progress) {
  Placement placement;
  for (const SearchModel& model : task.models) placement.notes.push_back(model.notes);
  std::vector<Symmetry> groups;
  groups.reserve(task.groups.size());
  for (const gemmi::SpaceGroup* group : task.groups) groups.push_back(symmetry_of(task.data.cell, *group));
  std::vector<Body> bodies = bodies_of(task, groups.front().asu_volume());
  Reflections reflections = useful_reflections(task.data, groups, bodies);
  if (reflections.size() == 0) {
    placement.doubt = "the data hold too few reflections between 25 and 2 A";
    return placement;
  }
  const Problem problem(std::move(reflections), std::move(groups), std::move(bodies), task.options.device);

  const SearchResult found =
      search(problem, task.components, task.options.fixed ? fixed_part(problem) : Solution{}, progress);
  placement.d_min = problem.reflections.d_min(problem.reflections.all());
  placement.group_llg = found.group_llg;
  for (const Step& step : found.steps) placement.steps.push_back(step_of(problem, step));

  const Judgement judgement = judge(problem, task.components, found);
  placement.verdict = judgement.verdict;
  placement.doubt = judgement.doubt;
  for (const Judged& judged : judgement.candidates)
    (&judged == &judgement.candidates.front() ? placement : placement.rivals.emplace_back()) =
        candidate_of(task, problem, judged);
  return placement;
}

/// Lets one model stand for its alternatives, as their mean. Returns whether any of them could be superposed.
bool form_ensemble(std::size_t leader, std::vector<SearchModel>& models, std::vector<Component>& components) {
  Component& component =
      *std::ranges::find_if(components, [&](const Component& c) { return has_model(c, leader); });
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

Candidate joined(const Candidate& first, Candidate more) {
  more.setting = first.setting;
  more.is_on_input_origin = first.is_on_input_origin;
  more.z = std::max(more.z, first.z);
  more.copies += first.copies;
  more.trimmed += first.trimmed;
  more.pieces.insert(more.pieces.begin(), first.pieces.begin(), first.pieces.end());
  std::erase_if(more.absent_models,
                [&](std::size_t model) { return std::ranges::count(first.absent_models, model) == 0; });
  more.standing.lacks_copies = !more.absent_models.empty();
  return more;
}

bool can_be_placed(const gemmi::Structure& model) {
  return !place::prepare_for_search(model).structure.first_model().chains.empty();
}

Placement place_models(const MergedData& data, const std::vector<const gemmi::SpaceGroup*>& candidates,
                       const std::vector<ModelToPlace>& models, const PlacementOptions& options,
                       const Progress& progress) {
  using namespace place;
  Task task{data, candidates, options};
  for (const ModelToPlace& model : models) {
    SearchModel& prepared = task.models.emplace_back(prepare_for_search(*model.structure));
    prune_to_sequences(prepared, options.sequences);
    if (!prepared.is_predicted) continue;
    if (const std::optional<double> b = wilson_b(fit_wilson(data))) shift_b_to(prepared, *b);
  }
  task.components = components_of(models, task.models);
  for (Component& component : task.components) component.is_in_fixed_part = options.fixed_part_holds_models;
  Placement first = attempt(task, progress);
  if (first.standing.is_proven || first.pieces.empty() ||
      !form_ensemble(first.pieces.front().model, task.models, task.components))
    return first;
  Placement second = attempt(task, progress);
  if (second.verdict != Verdict::Solved && second.llg <= first.llg) return first;
  second.steps.insert(second.steps.begin(), first.steps.begin(), first.steps.end());
  return second;
}

}  // namespace harker
