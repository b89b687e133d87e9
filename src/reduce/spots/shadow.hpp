#pragma once

#include <vector>

#include "reduce/spots/survey.hpp"

namespace harker {

/// The shadows of the beam stop and its arm: where the summed background is well below that of the same
/// scattering angle elsewhere, with a rim for the penumbra.
std::vector<PixelMask::Run> find_shadows(const Survey& survey, const Sweep& sweep);

}  // namespace harker
