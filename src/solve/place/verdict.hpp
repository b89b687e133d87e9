#pragma once

#include "solve/place/placement.hpp"
#include "solve/place/search.hpp"

namespace harker::place {

struct Judged {
  Solution solution;
  Standing standing;
};

struct Judgement {
  Verdict verdict = Verdict::Failed;
  std::string doubt;
  std::vector<Judged> candidates;  ///< the best, and its rivals
};

/// What the search alone allows to be said of its result.
Judgement judge(const Problem& problem, const std::vector<Component>& components, const SearchResult& found);

}  // namespace harker::place
