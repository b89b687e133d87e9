#pragma once

#include <gemmi/model.hpp>
#include <string>
#include <vector>

#include "solve/place/problem.hpp"
#include "solve/place/search_model.hpp"

namespace harker::place {

struct Assembled {
  gemmi::Structure structure;
  std::vector<std::string> chains;  ///< for each copy, the names of the chains that it went to
  std::size_t trimmed = 0;          ///< residues left out because they clash
};

/// The atoms of all copies, added to `fixed` under distinct chain names. Domains that were found together
/// stay one chain.
Assembled assemble(const Problem& problem, const std::vector<SearchModel>& models, const Solution& solution,
                   gemmi::Structure fixed);

/// The motion that takes a body from its file to `pose`.
gemmi::Transform motion_to(const Body& body, const Pose& pose);

}  // namespace harker::place
