#pragma once

#include "crystal/merged.hpp"

namespace harker {

/// An R-free that, with a translation Z of `z`, refinement of a wrong placement does not reach. It is about
/// 0.46, a little more if `z` is itself rare, and less where the free set is small or the amplitudes vary
/// little, as a twin's do. Zero without a free set.
double convincing_r_free(const MergedData& data, double z);

}  // namespace harker
