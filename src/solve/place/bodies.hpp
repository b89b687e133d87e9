#pragma once

#include <vector>

#include "solve/place/body.hpp"
#include "solve/place/search_model.hpp"

namespace harker::place {

/// Appends the whole of a model, and after it the molecules and the domains into which it divides.
void add_bodies(const SearchModel& model, std::size_t model_index, std::vector<Body>& bodies);

/// The whole of a model alone.
Body whole_body(const SearchModel& model);

}  // namespace harker::place
