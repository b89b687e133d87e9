#pragma once

#include <span>

#include "solve/place/problem.hpp"

namespace harker::place {

/// Wrong loops and termini explain clashes up to this.
inline constexpr double most_clash = 0.25;

/// What a clash costs, in units of log-likelihood, when placements are compared.
inline double clash_penalty(double clash) { return 200 * std::max(0.0, clash - 0.03); }

/// The fraction of `copy`'s backbone that lies inside `others` or a symmetry mate; counting stops beyond
/// most_clash. An oligomer may lie on a special position, where a mate falls on top of it.
double clash_of(const Problem& problem, const Symmetry& symmetry, const Copy& copy,
                std::span<const Copy> others);

/// Moves each find to the symmetry mate that touches most of what came before it, and the whole near the
/// origin.
void gather(const Problem& problem, Solution& solution);

}  // namespace harker::place
