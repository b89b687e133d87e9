#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "benchmark.hpp"

namespace harker {
namespace {

auto& benchmarks() {
  static std::map<std::string, std::function<void(const std::shared_ptr<Device>&)>> all;
  return all;
}

void run_benchmarks(std::span<char*> names) {
  std::shared_ptr<Device> card;
  const double start_up = seconds_for([&] { card = Device::open_card(); });
  fmt::println("{}, opened in {:.2f} s\n\n| work | CPU, s | card, s | agreement |\n| --- | --- | --- | --- |",
               card->name(), start_up);
  for (const auto& [name, run] : benchmarks())
    if (names.empty() || std::ranges::find(names, name) != names.end()) run(card);
}

}  // namespace

GpuBenchmark::GpuBenchmark(const std::string& name,
                           const std::function<void(const std::shared_ptr<Device>&)>& run) {
  benchmarks()[name] = run;
}

void print_timing(const std::string& work, double cpu_seconds, double card_seconds,
                  const std::string& agreement) {
  fmt::println("| {} | {:.3g} | {:.3g} | {} |", work, cpu_seconds, card_seconds, agreement);
  std::fflush(stdout);
}

}  // namespace harker

int main(int count, char** arguments) {
  try {
    harker::run_benchmarks(std::span(arguments, count).subspan(1));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "harker_gpu_bench: %s\n", error.what());
    return 1;
  }
}
