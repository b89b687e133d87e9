#pragma once

#include <span>

#include "crystal/merged.hpp"

namespace harker {

enum class Centricity { Acentric, Centric };

/// The posterior mean and standard deviation of an amplitude, given its measured intensity and Wilson's
/// distribution around `expected` (French & Wilson 1978, Acta Cryst. A34, 517). Without a sigma, the square
/// root.
Measurement french_wilson(const Measurement& intensity, double expected, Centricity centricity);

/// Gives every intensity its amplitude. `expected` runs parallel to the reflections.
void add_amplitudes(MergedData& data, std::span<const float> expected);

}  // namespace harker
