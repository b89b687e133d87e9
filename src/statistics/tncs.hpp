#pragma once

#include <optional>
#include <span>

#include "crystal/merged.hpp"

namespace harker {

/// A translation between like molecules that is not one of the lattice's.
struct PseudoTranslation {
  gemmi::Fractional vector;
  double height = 0;  ///< of its Patterson peak, over the origin's
};

/// The highest peak of the native Patterson map away from the origin, if it is too high for chance.
/// `expected` runs parallel to the reflections.
std::optional<PseudoTranslation> find_pseudo_translation(const MergedData& data,
                                                         std::span<const float> expected);

}  // namespace harker
