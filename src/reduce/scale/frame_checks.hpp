#pragma once

#include <vector>

#include "reduce/scale/readings.hpp"

namespace harker {

/// Indices of the batches that show next to no diffraction beside the rest. It needs no symmetry.
std::vector<int> find_blank_frames(const UnmergedData& data);

/// What a comparison with equivalents on other frames says about each batch.
struct FrameComparison {
  std::vector<int> faulty;     ///< indices of those that disagree far beyond their errors
  std::vector<float> factors;  ///< scale that the smooth model missed; 1 unless frames truly flicker
};

/// `table` holds the scaled and judged readings of `data`.
FrameComparison compare_frames(const UnmergedData& data, const ReadingTable& table, const ErrorModel& errors);

}  // namespace harker
