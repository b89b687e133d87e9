#pragma once

#include "solve/refine/refine.hpp"

namespace harker {

/// Where Friedel pairs were measured, gives `result` its anomalous map and that map's peaks, and a finding if
/// the sign is wrong. Swapped mates, or a mirrored detector, leave every other statistic as it was.
void add_anomalous_map(Refinement& result);

}  // namespace harker
