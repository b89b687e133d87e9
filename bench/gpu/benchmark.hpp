#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "compute/device.hpp"

namespace harker {

/// A global object of this type adds a benchmark to harker_gpu_bench. It is given the open card.
struct GpuBenchmark {
  GpuBenchmark(const std::string& name, const std::function<void(const std::shared_ptr<Device>&)>& run);
};

/// Prints a row of the table. `agreement` says how well the card's result matched the CPU's.
void print_timing(const std::string& work, double cpu_seconds, double card_seconds,
                  const std::string& agreement);

/// Wall time. Work on a card must end with a download or a wait.
template <typename Work>
double seconds_for(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace harker
