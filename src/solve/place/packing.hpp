#pragma once

#include <span>

#include "solve/place/problem.hpp"

namespace harker::place {

/// Wrong loops and termini explain clashes up to this.
inline constexpr double most_clash = 0.25;

/// What a copy's clash costs, in units of log-likelihood, when placements are compared: it is unlikely in
/// itself, and scattering that is counted twice inflates the copy's gain.
inline double clash_penalty(double clash, double gain) {
  constexpr double harmless = 0.03;
  constexpr double unlikeliness = 200;
  return (unlikeliness + 2 * std::max(0.0, gain)) * std::max(0.0, clash - harmless);
}

/// The fraction of `copy`'s backbone that lies inside `others` or a symmetry mate; counting stops beyond
/// most_clash. An oligomer may lie on a special position, where a mate falls on top of it.
double clash_of(const Problem& problem, const Symmetry& symmetry, const Copy& copy,
                std::span<const Copy> others);

/// For each residue of one copy, whether it lies inside another copy or a symmetry mate.
std::vector<bool> clashing_residues(const Problem& problem, const Solution& solution, std::size_t which);

/// Moves each find to the symmetry mate that touches most of what came before it, and the whole near the
/// origin.
void gather(const Problem& problem, Solution& solution);

}  // namespace harker::place
