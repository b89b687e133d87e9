#pragma once

#include <mutex>

namespace harker {

/// FFTW makes and destroys plans for one thread at a time; executing a plan needs no lock.
inline std::mutex fftw_planner_mutex;

}  // namespace harker
