#include "solve/place/contents.hpp"

#include <algorithm>

namespace harker::place {
namespace {

int count_of(const Solution& solution, std::size_t body) {
  return static_cast<int>(std::ranges::count(solution.copies, body, &Copy::body));
}

/// How often a body, or else its commonest part, has been placed.
int times_placed(const Problem& problem, const Solution& solution, std::size_t body) {
  int most = 0;
  for (const std::size_t part : problem.bodies[body].parts)
    most = std::max(most, times_placed(problem, solution, part));
  return count_of(solution, body) + most;
}

}  // namespace

double placed_volume(const Problem& problem, const Solution& solution) {
  double volume = 0;
  for (const Copy& copy : solution.copies) volume += problem.bodies[copy.body].volume;
  return volume;
}

bool fits(const Problem& problem, const Solution& solution, const Body& body) {
  // A first molecule is always tried, as a homologue may be larger than the target. An assembly may lie on an
  // axis.
  constexpr double highest_axis = 6;
  const double room = most_occupancy * problem.groups.front().asu_volume() - placed_volume(problem, solution);
  if (!solution.copies.empty()) return body.volume <= room;
  return body.volume <= room * (body.level == Body::Level::Assembly ? highest_axis : 1 / most_occupancy);
}

const Body& whole_model(const Problem& problem, std::size_t model) {
  return *std::ranges::find(problem.bodies, model, &Body::model);
}

bool has_model(const Component& component, std::size_t model) {
  return std::ranges::count(component.models, model) > 0;
}

int next_find(const Solution& solution) {
  return solution.copies.empty() ? 0 : solution.copies.back().find + 1;
}

bool lags_behind(const Problem& problem, const Solution& solution, std::size_t index) {
  const Body& body = problem.bodies[index];
  if (body.level != Body::Level::Domain) return false;
  return times_placed(problem, solution, index) + count_of(solution, *body.parent) <
             times_placed(problem, solution, *body.parent) ||
         lags_behind(problem, solution, *body.parent);
}

double occupancy_of(const Problem& problem, const Solution& solution) {
  return placed_volume(problem, solution) / problem.groups.front().asu_volume();
}

int molecule_count(const Problem& problem, const Solution& solution) {
  int count = 0;
  for (std::size_t i = 0; i < problem.bodies.size(); ++i)
    if (const Body& body = problem.bodies[i]; body.level == Body::Level::Molecule)
      count += times_placed(problem, solution, i) + (body.parent ? count_of(solution, *body.parent) : 0);
  return count;
}

std::vector<Copy> pieces_of(const Problem& problem, const Solution& solution, std::size_t body) {
  std::vector<Copy> pieces;
  std::ranges::copy_if(solution.copies, std::back_inserter(pieces),
                       [&](const Copy& copy) { return copy.body == body; });
  for (const std::size_t part : problem.bodies[body].parts)
    std::ranges::copy(pieces_of(problem, solution, part), std::back_inserter(pieces));
  return pieces;
}

double amount_of(const Problem& problem, const Solution& solution, const Component& component) {
  double amount = 0;
  for (const Copy& copy : solution.copies)
    if (const Body& body = problem.bodies[copy.body]; has_model(component, body.model))
      amount += body.volume / whole_model(problem, body.model).volume;
  return amount;
}

bool is_missing(const Problem& problem, const Solution& solution, const Component& component) {
  constexpr double slack = 0.3;
  const double amount = amount_of(problem, solution, component);
  if (component.copies) return amount < *component.copies - slack;
  return amount == 0 && !component.is_in_fixed_part &&
         (solution.copies.empty() || std::ranges::any_of(problem.bodies, [&](const Body& body) {
            return has_model(component, body.model) && body.level == Body::Level::Molecule &&
                   fits(problem, solution, body);
          }));
}

bool packs_badly(const Problem& problem, const Solution& solution) {
  constexpr double most_mean_clash = 0.08;
  double clashing = 0;
  for (const Copy& copy : solution.copies) clashing += copy.clash * problem.bodies[copy.body].volume;
  return clashing > most_mean_clash * placed_volume(problem, solution);
}

}  // namespace harker::place
