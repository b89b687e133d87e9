#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/progress.hpp"
#include "solve/place/contents.hpp"

namespace harker::place {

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
  /// The best that add to `sure` without being beyond doubt.
  std::vector<Solution> guesses;
  std::vector<double> group_llg;  ///< the highest gain reached in each space group, or NaN
  std::vector<Step> steps;
};

/// Adds copy after copy to `start`, looking harder and at smaller pieces only where an easy search finds
/// nothing, until the cell is full, nothing more is found, or the allowance of work is spent.
SearchResult search(const Problem& problem, const std::vector<Component>& components, const Solution& start,
                    const Progress& progress);

}  // namespace harker::place
