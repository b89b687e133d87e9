#pragma once

#include <optional>
#include <span>
#include <vector>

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

/// Multiplies the expected intensities by the fringes of a pseudo-translation, if there is one, and of up to
/// three more that go with it; returns the first, with its vector refined. Each adds
/// a exp(-b s2) cos(2 pi h.t), averaged over the symmetry mates of t, to a factor of 1.
std::optional<PseudoTranslation> allow_for_pseudo_translation(const MergedData& data,
                                                              std::span<float> expected);

}  // namespace harker
