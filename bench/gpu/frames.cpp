#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "benchmark.hpp"
#include "formats/file_bytes.hpp"
#include "formats/reflections/reflection_file.hpp"
#include "large_sweep.hpp"
#include "support/files.hpp"

namespace harker {
namespace {

namespace fs = std::filesystem;

struct Timing {
  double wall = 0;  ///< of the whole program
  nlohmann::json stages;
};

Timing reduce(const fs::path& sweep, const fs::path& output, const std::string& device) {
  testing::Outcome outcome;
  const double wall =
      seconds_for([&] { outcome = testing::run_harker({"run", sweep, "-o", output, "--device", device}); });
  if (outcome.status != 0) throw std::runtime_error(outcome.output);
  const auto report = nlohmann::json::parse(std::ifstream(output / "report.json"));
  if (report["device"]["integrate"] != device) throw std::runtime_error(outcome.output);
  return {wall, report["seconds"]};
}

/// Of the first file's intensities, that the second has to within 0.01 sigma.
double share_in_agreement(const fs::path& first, const fs::path& second) {
  const auto expected = std::get<MergedData>(read_reflections(first).content).reflections;
  const auto found = std::get<MergedData>(read_reflections(second).content).reflections;
  const auto agreeing = std::ranges::count_if(expected, [&](const MergedReflection& each) {
    const auto match = std::ranges::lower_bound(found, each.hkl, {}, &MergedReflection::hkl);
    const Measurement mean = each.intensity.mean;
    return match != found.end() && match->hkl == each.hkl &&
           std::abs(match->intensity.mean.value - mean.value) <= 0.01 * mean.sigma;
  });
  return static_cast<double>(agreeing) / static_cast<double>(expected.size());
}

void time_frames(const std::shared_ptr<Device>& /*card*/) {
  constexpr int frame_count = 3600;
  constexpr int repeats = 5;
  const testing::TemporaryFolder folder;
  const fs::path sweep = folder / "sweep.h5";
  write_large_sweep(sweep, frame_count);
  const Timing cpu = reduce(sweep, folder / "cpu", "cpu");
  std::vector<Timing> card;
  int identical = 0;
  for (int i = 0; i < repeats; ++i) {
    card.push_back(reduce(sweep, folder / std::to_string(i), "cuda"));
    identical +=
        read_file(folder / std::to_string(i) / "merged.mtz") == read_file(folder / "0/merged.mtz") ? 1 : 0;
  }
  std::ranges::sort(card, {}, &Timing::wall);
  const Timing& median = card[repeats / 2];
  print_timing(fmt::format("{} frames of 18 megapixels ({:.1f} GB) to merged data", frame_count,
                           static_cast<double>(fs::file_size(sweep)) / 1e9),
               cpu.wall, median.wall,
               fmt::format("{:.3f}% within 0.01 sigma; {} of {} runs identical",
                           100 * share_in_agreement(folder / "cpu/merged.mtz", folder / "0/merged.mtz"),
                           identical, repeats));
  for (const auto& [stage, seconds] : cpu.stages.items())
    if (stage != "total") print_timing("  of which " + stage, seconds, median.stages.at(stage), "");
}

const GpuBenchmark frames("frames", time_frames);

}  // namespace
}  // namespace harker
