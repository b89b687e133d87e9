#pragma once

#include <set>

#include "compute/parallel.hpp"
#include "formats/reflections/merged_writer.hpp"
#include "formats/reflections/unmerged_writer.hpp"
#include "pipeline/dataset.hpp"
#include "support/files.hpp"
#include "support/planted_data.hpp"

namespace harker::testing {

using Codes = std::set<std::string>;

/// A run up to its written Dataset.
struct Merging {
  explicit Merging(Options given) : options(std::move(given)) {
    with_threads(options.threads, [&] {
      data = load_dataset(run);
      write_dataset(run, data);
    });
  }

  [[nodiscard]] Codes codes_of(const char* level) const {
    Codes codes;
    for (const Json& entry : record.json()["findings"])
      if (entry["level"] == level) codes.insert(entry["code"].get<std::string>());
    return codes;
  }
  [[nodiscard]] Codes findings() const { return codes_of("warning"); }
  [[nodiscard]] Codes notes() const { return codes_of("note"); }

  Options options;
  TemporaryFolder folder;
  Console console{true};
  Record record{console};
  OutputFolder output{folder.path()};
  Run run{options, record, output};
  Dataset data;
};

class Datasets : public ::testing::Test {
 protected:
  Options given(const UnmergedData& data) {
    write_unmerged_mtz(path, group_equivalents(data, {data.group}));
    return {{path}};
  }
  Options given(const PlantedSweep& sweep) { return given(on_reduced_cell(sweep.observe())); }
  Options given(const MergedData& data) {
    write_merged_mtz(path, data);
    return {{path}};
  }

  TemporaryFolder folder;
  std::filesystem::path path = folder / "input.mtz";
};

/// The share of clear Bijvoet differences that have the planted sign.
inline double right_signs(const MergedData& data, const PlantedCrystal& crystal) {
  double right = 0, clear = 0;
  for (const auto& [hkl, intensity, amplitude, flag] : data.reflections) {
    const double planted = crystal.intensity(hkl) - crystal.intensity({-hkl[0], -hkl[1], -hkl[2]});
    if (!(std::abs(planted) > 3 * std::hypot(intensity.plus.sigma, intensity.minus.sigma))) continue;
    right += planted * (intensity.plus.value - intensity.minus.value) > 0;
    ++clear;
  }
  return right / clear;
}

}  // namespace harker::testing
