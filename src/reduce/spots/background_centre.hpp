#pragma once

#include <optional>

#include "reduce/spots/survey.hpp"

namespace harker {

/// The beam centre, in pixels, about which the scatter of water and air is most nearly round. It owes nothing
/// to the header's, and is good to a few pixels unless much of the detector is shaded. Nothing if there is
/// too little background to tell.
std::optional<Vector2> centre_of_background(const Survey& survey, const Sweep& sweep);

}  // namespace harker
