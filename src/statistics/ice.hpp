#pragma once

#include <vector>

#include "crystal/merged.hpp"

namespace harker {

/// A band of resolution around a ring of ice, in which intensities are biased.
struct IceBand {
  double s2_min = 0, s2_max = 0;
};

/// The rings of hexagonal ice that shift intensities by a good part of their spread: upwards on the ring, and
/// downwards beside it, where it was taken for background. Ice that integration has dealt with is not found.
std::vector<IceBand> find_ice_bands(const MergedData& data);

bool is_in_band(const std::vector<IceBand>& bands, double s2);

}  // namespace harker
