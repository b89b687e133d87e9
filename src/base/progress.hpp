#pragma once

#include <functional>

namespace harker {

/// Told the fraction of a stage that is done, 0 to 1. Call it from one thread at a time.
using Progress = std::function<void(double)>;

inline void ignore_progress(double /*fraction*/) {}

}  // namespace harker
