#pragma once

#include "solve/maps/unmodelled.hpp"

namespace gemmi {
struct Structure;
}

namespace harker {

/// Puts a water on each peak that is high enough, can make a hydrogen bond and touches nothing. They join the
/// chain named `chain`, which is made if need be. Returns their number.
int add_waters(gemmi::Structure& model, const std::string& chain, std::span<const Peak> peaks);

/// Removes the waters that `density`, the 2mFo - DFc map, does not support or that have run into another
/// atom, with their links. Returns their number.
int prune_waters(gemmi::Structure& model, const DensityMap& density);

}  // namespace harker
