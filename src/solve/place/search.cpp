#include "solve/place/search.hpp"

#include <algorithm>

#include "solve/place/extend.hpp"
#include "solve/place/verify.hpp"

namespace harker::place {
namespace {

/// A way to look for the next sure copy. Up to `depth` copies are added on trust, to each of the `width` best
/// partial solutions, since a copy too weak to be sure of is often confirmed by the next.
struct Strategy {
  Effort first;
  Effort later;
  std::size_t width;
  int depth;
  bool domains;
  double least_solvent;  ///< of the sure solution, for this to be worth trying when nothing is known to be
                         ///< missing
};

constexpr Effort glance{0.7, 150, 12, 3, 0.5};
constexpr Effort survey{1.0, 200, 200, 12, 1.5};
constexpr Effort sweep{1.2, 250, 3000, 48, 12};
constexpr std::array strategies{Strategy{glance, glance, 1, 1, false, 0},
                                Strategy{survey, survey, 3, 3, true, 0.55},
                                Strategy{sweep, survey, 5, 4, true, 0.66}};

/// The work after which only glances go on; see Extensions::cost.
constexpr double allowance = 90;

constexpr double most_occupancy = 0.78;  // hardly a crystal has less solvent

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

class Search {
 public:
  Search(const Problem& problem, const std::vector<Component>& components, const Progress& progress)
      : problem_(problem), components_(components), progress_(progress) {
    result_.group_llg.assign(problem.groups.size(), NAN);
  }

  SearchResult run() {
    while (std::ranges::any_of(
        strategies, [&](const Strategy& strategy) { return is_worth(strategy) && find_more(strategy); })) {
      result_.guess.reset();
    }
    result_.sure = sure_.front();
    constexpr double clear_gain = 20;
    constexpr double clear_share = 0.02;
    if (sure_.size() > 1 && sure_[0].llg - sure_[1].llg < clear_gain + clear_share * sure_[0].llg)
      result_.rival = sure_[1];
    return std::move(result_);
  }

 private:
  [[nodiscard]] bool is_worth(const Strategy& strategy) const {
    if (&strategy == &strategies.front()) return true;
    const Solution& best = sure_.front();
    if (spent_ > allowance) return false;
    if (std::ranges::any_of(
            components_, [&](const Component& component) { return is_missing(problem_, best, component); }))
      return true;
    constexpr double nearly_all = 0.8;
    double explained = 0;
    for (const Copy& copy : best.copies) explained += copy.quality.fraction;
    return 1 - occupancy_of(problem_, best) > strategy.least_solvent && explained < nearly_all;
  }

  [[nodiscard]] bool is_wanted(const Solution& parent, const Body& body) const {
    if (body.repeats_another || !fits(problem_, parent, body)) return false;
    const Component& component =
        *std::ranges::find_if(components_, [&](const Component& c) { return has_model(c, body.model); });
    for (const Copy& copy : parent.copies) {  // the first alternative to be placed has won
      const std::size_t model = problem_.bodies[copy.body].model;
      if (model != body.model && has_model(component, model)) return false;
    }
    constexpr double slack = 0.05;
    return !component.copies ||
           amount_of(problem_, parent, component) + body.volume / whole_model(problem_, body.model).volume <
               *component.copies + slack;
  }

  /// Tries a body and, unless that gives a sure solution, its parts. Returns whether any did.
  bool try_body(const std::vector<Solution>& parents, std::size_t index, const Effort& effort, bool domains) {
    const Body& body = problem_.bodies[index];
    if (body.level == Body::Level::Domain && !domains) return false;
    std::vector<Solution> found;
    std::optional<Step> step;
    for (const Solution& parent : parents) {
      if (!is_wanted(parent, body) || (spent_ > allowance && &effort != &strategies.front().first)) continue;
      Extensions extensions = extend(problem_, parent, index, effort);
      spent_ += extensions.cost;
      progress_(std::min(1.0, spent_ / allowance));
      if (!step) step = {index, parent.copies.size(), extensions.d_min, extensions.orientations};
      std::ranges::move(extensions.solutions, std::back_inserter(found));
    }
    if (step) {
      std::ranges::stable_sort(found, std::greater{}, merit_of);
      step->accepted = verify_best(found);
      if (!found.empty()) step->best = found.front();
      result_.steps.push_back(*step);
      std::ranges::move(found, std::back_inserter(beam_));
      if (step->accepted) return true;
    }
    bool any = false;
    for (const std::size_t part : body.parts) any |= try_body(parents, part, effort, domains);
    return any;
  }

  /// The best of each space group whose gain comes near the highest.
  static std::vector<std::size_t> contenders(const std::vector<Solution>& sorted) {
    constexpr double near = 0.75;
    std::vector<std::size_t> chosen;
    for (std::size_t i = 0; i < sorted.size() && (i == 0 || merit_of(sorted[i]) > near * merit_of(sorted[0]));
         ++i)
      if (std::ranges::none_of(chosen, [&](std::size_t j) { return sorted[j].group == sorted[i].group; }))
        chosen.push_back(i);
    return chosen;
  }

  bool verify_best(std::vector<Solution>& sorted) {
    for (const Solution& solution : sorted) note_gain(solution);
    const std::size_t before = confirmed_.size();
    for (const std::size_t i : contenders(sorted)) {
      const std::optional<Solution> solution = verified(problem_, sorted[i], first_new_find_);
      if (confirmed_.size() == before && !(solution && solution->llg > sure_.front().llg)) break;
      confirmed_.push_back(solution ? *solution : sorted[i]);
    }
    return confirmed_.size() > before;
  }

  void note_gain(const Solution& solution) {
    result_.group_llg[solution.group] = std::fmax(result_.group_llg[solution.group], solution.llg);
  }

  bool find_more(const Strategy& strategy) {
    std::vector<Solution> parents = sure_;
    for (int depth = 0; depth < strategy.depth && !parents.empty(); ++depth) {
      beam_.clear();
      for (std::size_t index = 0; index < problem_.bodies.size(); ++index)
        if (&problem_.bodies[index] == &whole_model(problem_, problem_.bodies[index].model))
          try_body(parents, index, depth == 0 ? strategy.first : strategy.later,
                   strategy.domains && depth == 0);
      if (!confirmed_.empty()) {
        accept_confirmed();
        return true;
      }
      keep_distinct(problem_, beam_);
      beam_.resize(std::min(beam_.size(), strategy.width));
      if (depth == 0 && !beam_.empty() &&
          (!result_.guess || merit_of(beam_.front()) > merit_of(*result_.guess)))
        result_.guess = beam_.front();
      parents = std::move(beam_);
    }
    return false;
  }

  void accept_confirmed() {
    std::ranges::stable_sort(confirmed_, std::greater{}, merit_of);
    sure_.clear();
    for (const std::size_t i : contenders(confirmed_)) sure_.push_back(confirmed_[i]);
    confirmed_.clear();
    for (Solution& solution : sure_) {
      free_domains(problem_, solution, first_new_find_);
      note_gain(solution);
    }
    std::ranges::stable_sort(sure_, std::greater{}, merit_of);
    first_new_find_ = next_find(sure_.front());
  }

  const Problem& problem_;
  const std::vector<Component>& components_;
  const Progress& progress_;
  std::vector<Solution> sure_{Solution{}};  ///< the best, and its rivals in other space groups
  std::vector<Solution> confirmed_;         ///< what will follow `sure_`
  std::vector<Solution> beam_;
  int first_new_find_ = 0;
  double spent_ = 0;
  SearchResult result_;
};

}  // namespace

double occupancy_of(const Problem& problem, const Solution& solution) {
  return placed_volume(problem, solution) / problem.groups.front().asu_volume();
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
  return amount == 0 &&
         (solution.copies.empty() || std::ranges::any_of(problem.bodies, [&](const Body& body) {
            return has_model(component, body.model) && body.level == Body::Level::Molecule &&
                   fits(problem, solution, body);
          }));
}

SearchResult search(const Problem& problem, const std::vector<Component>& components,
                    const Progress& progress) {
  return Search(problem, components, progress).run();
}

}  // namespace harker::place
