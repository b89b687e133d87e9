#pragma once

#include <optional>

#include "solve/scattering/amplitudes.hpp"

namespace harker {

/// The twin law, if the intensities are those of a twin with two domains. `amplitudes` are those of `data`.
std::optional<gemmi::Op> refinable_twin_law(const MergedData& data, const Amplitudes& amplitudes);

/// Adds an unmeasured reflection for each missing twin mate, so that the model has both.
void add_twin_mates(MergedData& data, const gemmi::Op& law);

}  // namespace harker
