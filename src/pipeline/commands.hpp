#pragma once

#include "pipeline/options.hpp"

namespace harker {

enum class Command { Run, Refine, Place, Index };

/// Carries out a command that leaves a folder of results, and returns its exit status: 0 or 1.
/// Bad input throws InputError.
int execute(Command command, const Options& options);

}  // namespace harker
