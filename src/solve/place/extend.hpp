#pragma once

#include <vector>

#include "solve/place/problem.hpp"

namespace harker::place {

/// How hard to look for one more copy.
struct Effort {
  Likeness likeness;  ///< assumed of a body that has not been placed yet

  double expected_gain;      ///< sets the resolution
  std::size_t orientations;  ///< given to the translation function, as far as `cost` allows
  std::size_t refined;       ///< placements given to rigid-body refinement
  double cost;               ///< see Extensions::cost
};

struct Extensions {
  std::vector<Solution> solutions;  ///< best first; their gains are on all reflections
  double d_min = 0;                 ///< of the search
  std::size_t orientations = 0;
  /// An estimate of the work, in about seconds of one core. Limits use this and never a clock, so that
  /// results do not depend on the machine.
  double cost = 0;
};

/// The gain less the price of the clashes: what solutions are ranked by.
double merit_of(const Solution& solution);

/// The likeliest ways to add a copy of `body` to `parent`; in each of `groups` if `parent` is empty.
Extensions extend(const Problem& problem, const Solution& parent, std::size_t body, const Effort& effort,
                  const std::vector<std::size_t>& groups);

/// Whether they differ only by symmetry or a change of origin.
bool are_the_same(const Problem& problem, const Solution& a, const Solution& b);

/// Sorts by merit, and drops every solution that is the same as a better one.
void keep_distinct(const Problem& problem, std::vector<Solution>& solutions);

}  // namespace harker::place
