#include "solve/place/search.hpp"

#include <algorithm>
#include <numeric>

#include "solve/place/extend.hpp"
#include "solve/place/pairs.hpp"
#include "solve/place/unexplained.hpp"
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

constexpr std::size_t first_guesses = 3;

/// The work after which only glances go on, for as long again; see Extensions::cost.
constexpr double allowance = 30;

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
    guesses_.clear();
    followed_.clear();
    copies_are_weak_ = false;
    while (find_next(exhaust)) guesses_.clear();
    for (Solution& solution : sure_) {
      finish(problem_, solution);
      note_gain(solution);
    }
    std::ranges::stable_sort(sure_, std::greater{}, merit_of);
    return sure_;
  }

  /// The best that the last run could add to its sure solution.
  [[nodiscard]] const std::vector<Solution>& guesses() const { return guesses_; }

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
    const Solution& solution = sure_.front();
    bool has_room = false;
    for (std::size_t i = 0; i < problem_.bodies.size(); ++i) {
      if (lags_behind(problem_, solution, i)) return true;
      has_room |=
          problem_.bodies[i].level != Body::Level::Domain && fits(problem_, solution, problem_.bodies[i]);
    }
    if (!has_room) return false;
    // In the solution's own molecules.
    const double unexplained = unexplained_volume(problem_, solution) *
                               std::max(1, molecule_count(problem_, solution)) /
                               placed_volume(problem_, solution);
    if (shows_in_map(1, unexplained)) return true;
    double explained = 0;
    for (const Copy& copy : solution.copies) explained += copy.quality.fraction;
    // With half of the scattering explained the phases are good, and a flat solvent can be believed.
    constexpr double half = 0.5;
    constexpr double flat_share = 0.1;
    if (explained > half && unexplained < flat_share) return false;
    constexpr double nearly_all = 0.8;
    constexpr double ample_occupancy = 0.48;
    return occupancy_of(problem_, solution) < ample_occupancy && explained < nearly_all;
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

  /// Notes a search, and returns whether it found something sure.
  bool conclude(Extensions& found, std::size_t body, std::size_t known) {
    std::ranges::stable_sort(found.solutions, std::greater{}, merit_of);
    Step step{body, known, found.d_min, found.orientations};
    step.accepted = verify_best(found.solutions);
    if (!found.solutions.empty()) step.best = found.solutions.front();
    result_.steps.push_back(step);
    return step.accepted;
  }

  Extensions paid_for(Extensions extensions) {
    spent_ += extensions.cost;
    progress_(std::min(1.0, spent_ / allowance));
    return extensions;
  }

  /// Under a pseudo-translation the search starts with a pair, where two copies are wanted.
  bool try_pair(const Solution& parent, const Component& component, std::size_t body, const Effort& effort) {
    if (!parent.copies.empty() || !problem_.reflections.pseudo_translation ||
        !is_wanted({0, {{body}}}, component, body))
      return false;
    Extensions pairs = paid_for(first_pairs(problem_, body, effort, groups_));
    if (conclude(pairs, body, 0)) return true;
    if (!pairs.solutions.empty()) guesses_.push_back(pairs.solutions.front());
    return false;
  }

  /// Tries a body and, unless that gives a sure solution, its parts.
  void try_body(const std::vector<Solution>& parents, const Component& component, std::size_t index,
                const Effort& effort, bool domains) {
    const Body& body = problem_.bodies[index];
    if (body.level == Body::Level::Domain && !domains) return;
    std::optional<Extensions> found;
    for (const Solution& parent : parents) {
      if (!is_wanted(parent, component, index) || spent_ > (&effort == &quick.first ? 2 : 1) * allowance)
        continue;
      if (try_pair(parent, component, index, effort)) return;
      Extensions more = paid_for(extend(problem_, parent, index, effort, groups_));
      if (!found) found = {{}, more.d_min, more.orientations};
      std::ranges::move(more.solutions, std::back_inserter(found->solutions));
    }
    if (found) {
      const bool accepted = conclude(*found, index, parents.front().copies.size());
      std::ranges::move(found->solutions, std::back_inserter(beam_));
      if (accepted) return;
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
      note_guesses(depth == 0 ? first_guesses : 1);
      beam_.resize(std::min(beam_.size(), strategy.width));
      if (depth + 1 < strategy.depth) parents = worth_following(std::move(beam_), depth);
    }
    return false;
  }

  void note_guesses(std::size_t count) {
    std::copy_n(beam_.begin(), std::min(count, beam_.size()), std::back_inserter(guesses_));
    keep_distinct(problem_, guesses_);
  }

  /// One copy is taken on trust, and a second only if it is above chance. Nothing is followed twice.
  std::vector<Solution> worth_following(std::vector<Solution> beam, int depth) {
    std::erase_if(beam, [&](const Solution& solution) {
      const Evidence& newest = solution.copies.back().evidence;
      return (depth > 0 && newest.gain < newest.chance) ||
             std::ranges::any_of(
                 followed_, [&](const Solution& other) { return are_the_same(problem_, solution, other); });
    });
    followed_.insert(followed_.end(), beam.begin(), beam.end());
    return beam;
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
  std::vector<Solution> guesses_;
  std::vector<Solution> followed_;   ///< partial solutions that have had their search for a next copy
  std::vector<Solution> sure_;       ///< the best, and its rivals in other space groups
  std::vector<Solution> confirmed_;  ///< what will follow `sure_`
  std::vector<Solution> beam_;
  bool copies_are_weak_ = false;  ///< whether one had to be taken on trust
  int first_new_find_ = 0;
  double spent_ = 0;
};

}  // namespace

SearchResult search(const Problem& problem, const std::vector<Component>& components, const Solution& start,
                    const Progress& progress) {
  SearchResult result{.group_llg = std::vector<double>(problem.groups.size(), NAN)};
  Search search(problem, components, progress, result);
  std::vector<std::size_t> groups(problem.groups.size());
  std::iota(groups.begin(), groups.end(), 0);
  std::vector<Solution> sure = search.run(start, groups, true);
  result.guesses = search.guesses();
  // Under a pseudo-translation a wrong group can lead for the first copies, so the others get their own turn.
  for (Solution last = sure.front(); !last.copies.empty() && (problem.reflections.pseudo_translation ||
                                                              packs_badly(problem, sure.front()));) {
    std::erase(groups, last.group);
    if (groups.empty()) break;
    last = search.run(start, groups, false).front();
    std::erase_if(
        sure, [&](const Solution& solution) { return !last.copies.empty() && solution.group == last.group; });
    if (merit_of(last) > merit_of(sure.front())) result.guesses = search.guesses();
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
