#include "solve/place/extend.hpp"

#include <algorithm>

#include "compute/parallel.hpp"
#include "solve/place/contents.hpp"
#include "solve/place/packing.hpp"
#include "solve/place/rigid_body.hpp"
#include "solve/place/translation_search.hpp"

namespace harker::place {
namespace {

constexpr double nanosecond = 1e-9;
constexpr double per_look_up = 6 * nanosecond;

/// One more copy beside the parent's.
struct Hit {
  std::size_t group = 0;
  Copy copy;
  double gain = 0;  ///< over the parent's

  [[nodiscard]] double merit() const { return gain - clash_penalty(copy.clash, gain); }
};

/// A further copy may be less well ordered than those already placed, which were the easiest to find.
Quality expected_quality(const Problem& problem, const Solution& parent, std::size_t body,
                         Likeness likeness) {
  const Quality prior = prior_quality(problem.bodies[body], problem.groups.front(), likeness);
  Quality quality = prior;
  double unexplained = 1;
  for (const Copy& copy : parent.copies) {
    if (copy.body == body)
      quality = {likeness.share * copy.quality.fraction, std::max(prior.rmsd, copy.quality.rmsd)};
    unexplained -= copy.quality.fraction;
  }
  quality.fraction = std::clamp(unexplained, quality.fraction / 3, quality.fraction);
  return quality;
}

void add_hits(const Question& question, const Solution& parent, std::size_t group,
              const std::vector<Orientation>& orientations, std::vector<Hit>& hits) {
  std::vector<Matrix3> rotations(orientations.size());
  std::ranges::transform(orientations, rotations.begin(), &Orientation::rotation);
  const std::vector<std::vector<Position>> positions =
      likely_positions(question, question.problem.groups[group], parent.copies, rotations);
  const int find = next_find(parent);
  for (std::size_t i = 0; i < orientations.size(); ++i)
    for (const Position& position : positions[i])
      hits.push_back({group,
                      {question.body,
                       {orientations[i].rotation, position.centre},
                       question.quality,
                       position.clash,
                       find,
                       {orientations[i].z}},
                      position.gain - question.known_gain});
}

/// Keeps the best `count`, and the best of any other space group whose gain comes near the highest.
void keep_best(std::vector<Hit>& hits, std::size_t count) {
  constexpr double near = 0.6;
  std::ranges::stable_sort(hits, std::greater{}, &Hit::merit);
  std::vector<Hit> kept;
  for (const Hit& hit : hits)
    if (kept.size() < count ||
        (hit.merit() > near * hits.front().merit() && std::ranges::count(kept, hit.group, &Hit::group) == 0))
      kept.push_back(hit);
  hits = std::move(kept);
}

/// Returns the cost.
double refine_hits(const Problem& problem, const Solution& parent, const Prediction& known,
                   std::vector<Hit>& hits) {
  const double known_gain = gain_of(problem.reflections, known);
  parallel_for(hits.size(), [&](std::size_t i) {
    Hit& hit = hits[i];
    hit.gain = refine_copies(problem, problem.groups[hit.group], known, {&hit.copy, 1}) - known_gain;
    hit.copy.clash = clash_of(problem, problem.groups[hit.group], hit.copy, parent.copies);
  });
  constexpr double look_ups_each = 30;
  const double cost =
      look_ups_each * per_look_up * hits.size() * known.range.count * problem.groups.front().mates.size();
  std::erase_if(hits, [](const Hit& hit) { return hit.copy.clash > most_clash; });
  return cost;
}

/// Hits on one peak end their refinement with the same gain.
void drop_repeats(std::vector<Hit>& hits) {
  std::ranges::stable_sort(hits, std::greater{}, &Hit::merit);
  const auto repeats = std::ranges::unique(hits, [](const Hit& a, const Hit& b) {
    return a.group == b.group && std::abs(a.gain - b.gain) < 0.1 + 1e-3 * std::abs(a.gain);
  });
  hits.erase(repeats.begin(), repeats.end());
}

/// The lowest orders of a solution's calculated intensities, which symmetry and origin leave unchanged.
class Fingerprint {
 public:
  Fingerprint(const Problem& problem, const Solution& solution)
      : group_(solution.group), copies_(solution.copies.size()) {
    constexpr std::size_t compared = 32 * block;
    const Prediction prediction = predict(problem, problem.groups[group_], solution.copies,
                                          {0, std::min(compared, problem.reflections.size())});
    const Floats intensities =
        (prediction.re.square() + prediction.im.square()) / (prediction.explained + 1e-9F);
    pattern_ = (intensities - intensities.mean()).matrix().normalized();
  }

  bool operator==(const Fingerprint& other) const {
    constexpr float least_correlation = 0.95F;
    return group_ == other.group_ && copies_ == other.copies_ &&
           pattern_.dot(other.pattern_) > least_correlation;
  }

 private:
  std::size_t group_;
  std::size_t copies_;
  Eigen::VectorXf pattern_;
};

}  // namespace

double merit_of(const Solution& solution) {
  double merit = solution.llg;
  for (const Copy& copy : solution.copies)
    merit -= clash_penalty(copy.clash, solution.llg / solution.copies.size());
  return merit;
}

Extensions extend(const Problem& problem, const Solution& parent, std::size_t body, const Effort& effort,
                  const std::vector<std::size_t>& groups) {
  const Reflections& reflections = problem.reflections;
  const Quality quality = expected_quality(problem, parent, body, effort.likeness);
  const Range range = range_for_gain(reflections, parent.copies, quality, effort.expected_gain);
  const Prediction known = predict(problem, problem.groups[parent.group], parent.copies, reflections.all());
  const Question question(problem, body, quality, known.within(range));

  const std::vector<std::size_t> open = parent.copies.empty() ? groups : std::vector{parent.group};
  const TranslationFunction function(question, problem.groups[open.front()]);
  const double cost_each =
      open.size() *
      (function.cost() * nanosecond + 3 * per_look_up * range.count * problem.groups.front().mates.size());
  constexpr std::size_t least_orientations = 6;
  // Without a position, only a copy's own share of the Patterson function counts, so more reflections are
  // needed.
  const Range finer = range_for_gain(reflections, {}, quality,
                                     effort.expected_gain * std::sqrt(problem.groups.front().mates.size()));
  const std::vector<Orientation> orientations = likely_orientations(
      Question(problem, body, quality, known.within({0, std::max(range.count, finer.count)})),
      std::clamp(static_cast<std::size_t>(effort.cost / cost_each), least_orientations, effort.orientations));
  std::vector<Hit> hits;
  for (const std::size_t group : open) add_hits(question, parent, group, orientations, hits);

  constexpr double rotation_cost = 0.1;
  Extensions result{
      {}, reflections.d_min(range), orientations.size(), rotation_cost + cost_each * orientations.size()};
  keep_best(hits, effort.refined);
  result.cost += refine_hits(problem, parent, question.known, hits);
  drop_repeats(hits);
  keep_best(hits, effort.refined / 3 + 1);
  result.cost += refine_hits(problem, parent, known, hits);
  for (const Hit& hit : hits) {
    result.solutions.push_back({hit.group, parent.copies, gain_of(reflections, known) + hit.gain});
    Evidence& evidence = result.solutions.back().copies.emplace_back(hit.copy).evidence;
    evidence.gain = hit.gain;
    evidence.chance = chance_gain(problem, problem.groups[hit.group], body, !parent.copies.empty());
  }
  keep_distinct(problem, result.solutions);
  return result;
}

bool are_the_same(const Problem& problem, const Solution& a, const Solution& b) {
  return Fingerprint(problem, a) == Fingerprint(problem, b);
}

void keep_distinct(const Problem& problem, std::vector<Solution>& solutions) {
  std::ranges::stable_sort(solutions, std::greater{}, merit_of);
  std::vector<Solution> kept;
  std::vector<Fingerprint> seen;
  for (Solution& solution : solutions) {
    Fingerprint fingerprint(problem, solution);
    if (std::count(seen.begin(), seen.end(), fingerprint) > 0) continue;
    kept.push_back(std::move(solution));
    seen.push_back(std::move(fingerprint));
  }
  solutions = std::move(kept);
}

}  // namespace harker::place
