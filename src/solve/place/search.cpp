#include "solve/place/search.hpp"

#include <algorithm>
#include <numeric>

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
};

constexpr Effort glance{{0.7, 0.7}, 150, 12, 3, 0.5};
constexpr Effort survey{{0.4, 0.8}, 200, 200, 12, 1.5};
constexpr Effort sweep{{0.25, 0.8}, 200, 3000, 48, 10};
constexpr Strategy quick{glance, glance, 1, 1, false};
constexpr Strategy careful{survey, survey, 1, 1, true};
constexpr Strategy wide{survey, survey, 3, 3, true};
constexpr Strategy exhaustive{sweep, survey, 4, 3, true};

/// The work after which only glances go on, for as long again; see Extensions::cost.
constexpr double allowance = 60;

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

/// Whether a domain has been placed less often than the rest of its molecule.
bool lags_behind(const Problem& problem, const Solution& solution, std::size_t index) {
  const Body& body = problem.bodies[index];
  if (body.level != Body::Level::Domain) return false;
  return times_placed(problem, solution, index) + count_of(solution, *body.parent) <
             times_placed(problem, solution, *body.parent) ||
         lags_behind(problem, solution, *body.parent);
}

class Search {
 public:
  Search(const Problem& problem, const std::vector<Component>& components, const Progress& progress,
         SearchResult& result)
      : problem_(problem), components_(components), progress_(progress), result_(result) {
    for (const Component& component : components_) order_.push_back(&component);
    std::ranges::stable_sort(order_, std::greater{}, [&](const Component* component) {
      return whole_model(problem, component->models.front()).volume;
    });
  }

  /// Returns the best sure solution among `groups`, and its rivals in others of them.
  std::vector<Solution> run(const Solution& start, std::vector<std::size_t> groups, bool exhaust) {
    groups_ = std::move(groups);
    sure_ = {start};
    first_new_find_ = 0;
    guess_.reset();
    copies_are_weak_ = false;
    while (find_next(exhaust)) guess_.reset();
    for (Solution& solution : sure_) {
      finish(problem_, solution);
      note_gain(solution);
    }
    std::ranges::stable_sort(sure_, std::greater{}, merit_of);
    return sure_;
  }

  /// The best that the last run could add to its sure solution.
  [[nodiscard]] const std::optional<Solution>& guess() const { return guess_; }

 private:
  /// A further copy is easier to find than the first, so the long searches are for what is known to be
  /// missing.
  bool find_next(bool exhaust) {
    if (find_more(quick)) return true;
    if (lacks_something()) return find_more(wide) || (exhaust && find_more(exhaustive));
    return may_hold_more() && find_more(copies_are_weak_ ? wide : careful);
  }

  [[nodiscard]] bool lacks_something() const {
    return std::ranges::any_of(components_, [&](const Component& component) {
      return is_missing(problem_, sure_.front(), component);
    });
  }

  [[nodiscard]] bool may_hold_more() const {
    for (std::size_t body = 0; body < problem_.bodies.size(); ++body)
      if (lags_behind(problem_, sure_.front(), body)) return true;
    constexpr double nearly_all = 0.8;
    constexpr double ample_occupancy = 0.48;
    double explained = 0;
    for (const Copy& copy : sure_.front().copies) explained += copy.quality.fraction;
    return occupancy_of(problem_, sure_.front()) < ample_occupancy && explained < nearly_all;
  }

  [[nodiscard]] bool is_wanted(const Solution& parent, const Component& component, std::size_t index) const {
    const Body& body = problem_.bodies[index];
    if (!fits(problem_, parent, body)) return false;
    if (lags_behind(problem_, parent, index)) return true;
    if (body.repeats_another ||
        (body.level == Body::Level::Domain && !is_missing(problem_, parent, component)))
      return false;
    for (const Copy& copy : parent.copies)  // the first alternative to be placed has won
      if (const std::size_t model = problem_.bodies[copy.body].model;
          model != body.model && has_model(component, model))
        return false;
    constexpr double slack = 0.05;
    return !component.copies ||
           amount_of(problem_, parent, component) + body.volume / whole_model(problem_, body.model).volume <
               *component.copies + slack;
  }

  /// Tries a body and, unless that gives a sure solution, its parts.
  void try_body(const std::vector<Solution>& parents, const Component& component, std::size_t index,
                const Effort& effort, bool domains) {
    const Body& body = problem_.bodies[index];
    if (body.level == Body::Level::Domain && !domains) return;
    std::vector<Solution> found;
    std::optional<Step> step;
    for (const Solution& parent : parents) {
      if (!is_wanted(parent, component, index) || spent_ > (&effort == &quick.first ? 2 : 1) * allowance)
        continue;
      Extensions extensions = extend(problem_, parent, index, effort, groups_);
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
      if (step->accepted) return;
    }
    for (const std::size_t part : body.parts) try_body(parents, component, part, effort, domains);
  }

  /// The best of each space group whose gain comes near the highest.
  static std::vector<std::size_t> contenders(const std::vector<Solution>& sorted) {
    constexpr double near = 0.7;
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
      std::vector<const Component*> order = order_;
      std::ranges::stable_partition(order, [&](const Component* component) {
        return is_missing(problem_, parents.front(), *component);
      });
      for (const Component* component : order) {
        for (const std::size_t model : component->models)
          try_body(parents, *component, &whole_model(problem_, model) - problem_.bodies.data(),
                   depth == 0 ? strategy.first : strategy.later, strategy.domains && depth == 0);
        if (confirmed_.empty()) continue;
        accept_confirmed();
        copies_are_weak_ |= depth > 0;
        return true;
      }
      keep_distinct(problem_, beam_);
      beam_.resize(std::min(beam_.size(), strategy.width));
      if (depth == 0 && !beam_.empty() && (!guess_ || merit_of(beam_.front()) > merit_of(*guess_)))
        guess_ = beam_.front();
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
  SearchResult& result_;
  std::vector<const Component*> order_;  ///< largest first
  std::vector<std::size_t> groups_;
  std::optional<Solution> guess_;
  std::vector<Solution> sure_;       ///< the best, and its rivals in other space groups
  std::vector<Solution> confirmed_;  ///< what will follow `sure_`
  std::vector<Solution> beam_;
  bool copies_are_weak_ = false;  ///< whether one had to be taken on trust
  int first_new_find_ = 0;
  double spent_ = 0;
};

}  // namespace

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

bool packs_badly(const Problem& problem, const Solution& solution) {
  constexpr double most_mean_clash = 0.08;
  double clashing = 0;
  for (const Copy& copy : solution.copies) clashing += copy.clash * problem.bodies[copy.body].volume;
  return clashing > most_mean_clash * placed_volume(problem, solution);
}

SearchResult search(const Problem& problem, const std::vector<Component>& components, const Solution& start,
                    const Progress& progress) {
  SearchResult result{.group_llg = std::vector<double>(problem.groups.size(), NAN)};
  Search search(problem, components, progress, result);
  std::vector<std::size_t> groups(problem.groups.size());
  std::iota(groups.begin(), groups.end(), 0);
  std::vector<Solution> sure = search.run(start, groups, true);
  result.guess = search.guess();
  // Under a pseudo-translation a wrong group can lead for the first copies, so the others get their own turn.
  for (Solution last = sure.front(); !last.copies.empty() && (problem.reflections.pseudo_translation ||
                                                              packs_badly(problem, sure.front()));) {
    std::erase(groups, last.group);
    if (groups.empty()) break;
    last = search.run(start, groups, false).front();
    std::erase_if(
        sure, [&](const Solution& solution) { return !last.copies.empty() && solution.group == last.group; });
    sure.push_back(last);
    std::ranges::stable_sort(sure, std::greater{}, merit_of);
    if (merit_of(last) < merit_of(sure.front()) / 2) break;
  }
  result.sure = sure.front();
  constexpr double clear_gain = 20;
  constexpr double clear_share = 0.02;
  if (sure.size() > 1 && merit_of(sure[0]) - merit_of(sure[1]) < clear_gain + clear_share * sure[0].llg)
    result.rival = sure[1];
  return result;
}

}  // namespace harker::place
