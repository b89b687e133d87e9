#pragma once

#include "crystal/merged.hpp"

namespace harker {

/// An R-free that refinement of a wrong placement does not reach. It is about 0.45, and less where the free
/// set is small or the amplitudes vary little, as a twin's do. Zero without a free set.
double convincing_r_free(const MergedData& data);

}  // namespace harker
