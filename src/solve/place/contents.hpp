#pragma once

#include <optional>
#include <vector>

#include "solve/place/problem.hpp"

// What a solution holds, and what it lacks.

namespace harker::place {

/// One kind of molecule or complex in the crystal.
struct Component {
  std::vector<std::size_t> models;  ///< alternatives
  std::optional<int> copies;        ///< of a whole model, if known
  bool is_in_fixed_part = false;
};

bool has_model(const Component& component, std::size_t model);

const Body& whole_model(const Problem& problem, std::size_t model);

int next_find(const Solution& solution);

/// In A^3.
double placed_volume(const Problem& problem, const Solution& solution);

/// Whether the crystal has the volume for one more copy of a body.
bool fits(const Problem& problem, const Solution& solution, const Body& body);

/// Whether a body is a domain that has been placed less often than the rest of its molecule.
bool lags_behind(const Problem& problem, const Solution& solution, std::size_t index);

/// The share of the crystal's volume that the copies fill.
double occupancy_of(const Problem& problem, const Solution& solution);

/// A molecule counts if any of its domains is there.
int molecule_count(const Problem& problem, const Solution& solution);

/// The copies of a body and of its parts.
std::vector<Copy> pieces_of(const Problem& problem, const Solution& solution, std::size_t body);

/// How many whole models of a component the copies add up to.
double amount_of(const Problem& problem, const Solution& solution, const Component& component);

/// Whether the copies overlap more than wrong loops explain.
bool packs_badly(const Problem& problem, const Solution& solution);

/// Whether a component has not been found, or not as often as it should, though there is room for it.
bool is_missing(const Problem& problem, const Solution& solution, const Component& component);

}  // namespace harker::place
