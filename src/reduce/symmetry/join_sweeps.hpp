#pragma once

#include <optional>
#include <string>

#include "crystal/unmerged.hpp"

namespace harker {

/// Adds a sweep in P 1 to those of `joined`, on axes like theirs, with batch numbers beyond theirs; returns
/// the reason if its cell is another. `expected_basis` is where its lattice would be, at spindle angle zero,
/// had the crystal stayed on its mount. If the lattice is not there, the choice among like axes is left to
/// align_sweeps.
std::optional<std::string> join_sweep(UnmergedData& joined, UnmergedData sweep,
                                      const Matrix3& expected_basis);

}  // namespace harker
