#pragma once

#include "solve/place/problem.hpp"

namespace harker::place {

/// The least gain of a copy that is beyond doubt.
double sure_gain(const Evidence& evidence);

/// Whether chance cannot explain a copy, however long the search that found it.
bool is_beyond_doubt(const Copy& copy);

/// Whether not even a real likeness, such as one helix has to another, could explain a copy.
bool is_overwhelming(const Copy& copy);

/// Weighs the newest copy and, if that is promising, refines the whole, divides assemblies into molecules and
/// drops the copies that the data do not support. Returns the result if a find from `first_new_find` on is
/// then beyond doubt.
std::optional<Solution> verified(const Problem& problem, Solution& solution, int first_new_find);

/// Lets domains move by themselves wherever that gains clearly, and drops those that are out of place.
void free_domains(const Problem& problem, Solution& solution, int first_new_find);

/// Refines all copies but a fixed one together, weighs them, and drops those that the data no longer support.
void finish(const Problem& problem, Solution& solution);

/// Measures the evidence and the clash of every copy from `first` on.
void weigh_copies(const Problem& problem, Solution& solution, std::size_t first);

}  // namespace harker::place
