#pragma once

#include "solve/maps/density_map.hpp"
#include "solve/scattering/scatterer.hpp"

namespace harker {

/// The correlation of two maps on one grid, over the points that belong to some atoms at resolution `d_min`.
/// NaN if either is flat there.
double correlation_around(std::span<const Scatterer> atoms, const DensityMap& first, const DensityMap& second,
                          double d_min);

}  // namespace harker
