#pragma once

#include <span>

#include "solve/place/likelihood.hpp"

namespace harker::place {

/// Refines the pose and the quality of each of `copies` beside a known part, on its reflections, and returns
/// the log-likelihood gain of the whole.
double refine_copies(const Problem& problem, const Symmetry& symmetry, const Prediction& known,
                     std::span<Copy> copies);

/// Refines the copies from `first` on, on a range of reflections.
void refine_solution(const Problem& problem, Solution& solution, std::size_t first, Range range);

}  // namespace harker::place
