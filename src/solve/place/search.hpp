#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/progress.hpp"
#include "solve/place/problem.hpp"

namespace harker::place {

/// One kind of molecule or complex in the crystal.
struct Component {
  std::vector<std::size_t> models;  ///< alternatives
  std::optional<int> copies;        ///< of a whole model, if known
};

/// One search for one more copy.
struct Step {
  std::size_t body = 0;
  std::size_t known = 0;  ///< pieces already placed
  double d_min = 0;
  std::size_t orientations = 0;
  std::optional<Solution> best;
  bool accepted = false;
};

struct SearchResult {
  /// Every copy of this is supported, and at least one is beyond doubt. It may be empty.
  Solution sure;
  /// A sure solution in another space group that is about as likely.
  std::optional<Solution> rival;
  /// The best that adds to `sure` without being beyond doubt.
  std::optional<Solution> guess;
  std::vector<double> group_llg;  ///< the highest gain reached in each space group, or NaN
  std::vector<Step> steps;
};

/// Adds copy after copy to `start`, looking harder and at smaller pieces only where an easy search finds
/// nothing, until the cell is full, nothing more is found, or the allowance of work is spent.
SearchResult search(const Problem& problem, const std::vector<Component>& components, const Solution& start,
                    const Progress& progress);

/// The share of the crystal's volume that the copies fill.
double occupancy_of(const Problem& problem, const Solution& solution);

/// A molecule counts if any of its domains is there.
int molecule_count(const Problem& problem, const Solution& solution);

/// How many whole models of a component the copies add up to.
double amount_of(const Problem& problem, const Solution& solution, const Component& component);

/// Whether the copies overlap more than wrong loops explain.
bool packs_badly(const Problem& problem, const Solution& solution);

/// Whether a component has not been found, or not as often as it should, though there is room for it.
bool is_missing(const Problem& problem, const Solution& solution, const Component& component);

}  // namespace harker::place
