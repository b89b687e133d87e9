#pragma once

#include "solve/refine/refine.hpp"

namespace harker {

/// Puts the statistics and TLS groups of `result` into its model's header. Those of an earlier refinement
/// would now describe other coordinates, and are removed.
void rewrite_header(Refinement& result);

}  // namespace harker
