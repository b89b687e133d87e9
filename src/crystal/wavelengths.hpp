#pragma once

#include <span>
#include <vector>

#include "crystal/unmerged.hpp"

namespace harker {

/// Whether two wavelengths give one anomalous signal. One that is unknown (0) is like any.
bool same_wavelength(double a, double b);

/// The wavelengths at which some frames were measured. A sweep has only one.
struct Wavelengths {
  std::vector<double> values;  ///< in the order of their first frames; a lone one may be 0 for unknown
  std::vector<int> of_batch;   ///< positions in `values`
};

Wavelengths wavelengths_of(std::span<const Batch> batches);

}  // namespace harker
