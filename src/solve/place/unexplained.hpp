#pragma once

#include "solve/place/problem.hpp"

namespace harker::place {

/// The volume, in A^3 of one asymmetric unit, that lies clear of every copy and yet is not flat in the
/// difference map: ordered matter that the solution lacks. Poor phases show less of it than there is.
double unexplained_volume(const Problem& problem, const Solution& solution);

/// Whether as much is unexplained as a missing molecule of this volume usually leaves.
inline bool shows_in_map(double molecule, double unexplained) {
  constexpr double telling_share = 0.4;
  return unexplained > telling_share * molecule;
}

/// Whether one more molecule would fit, and the difference map or the solvent content speaks for it.
bool is_likely_missing(double molecule, double placed, double unexplained, double asu_volume);

}  // namespace harker::place
