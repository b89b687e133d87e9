#pragma once

#include <optional>
#include <string>

#include "crystal/unmerged.hpp"

namespace harker {

/// Adds a sweep in P 1 to those of `joined`, reindexed to agree with them, with batch numbers beyond theirs.
/// `expected_basis` is where its lattice would be, at spindle angle zero, had the crystal stayed on its
/// mount; if the lattice is not there the intensities decide. Returns the reason if the sweep does not
/// belong.
std::optional<std::string> join_sweep(UnmergedData& joined, UnmergedData sweep,
                                      const Matrix3& expected_basis);

}  // namespace harker
