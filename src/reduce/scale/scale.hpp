#pragma once

#include <optional>
#include <vector>

#include "crystal/equivalents.hpp"

namespace harker {

struct FrameScale {
  double scale = 1;
  double b_factor = 0;  ///< A^2, above that of the best frame
  bool used = false;    ///< whether any of its observations was kept
};

struct ScaledData {
  /// The observations that were kept, scaled. Their sigmas follow the error model and do not depend on their
  /// own noise, so their inverse squares are the weights for merging.
  GroupedData grouped;
  std::vector<float> anomalous_variance;  ///< of half the Bijvoet difference, for each unique reflection
  Bulk<float> scales;              ///< what each input observation was divided by; NaN on a faulty frame
  std::vector<FrameScale> frames;  ///< one for each batch, or none if nothing could be scaled
  std::vector<int> faulty_frames;  ///< indices of batches
  std::size_t outliers = 0;
  /// Missing where too few observations have an equivalent; nothing is scaled then, and sigmas stay as they
  /// were.
  std::optional<double> sigma_factor;
  std::optional<double> isa;  ///< also missing where the data are too weak to show it
  /// With several wavelengths, each has errors of its own; in the order of wavelengths_of.
  std::vector<std::optional<double>> isa_by_wavelength;
};

/// Brings observations to one scale, fits their errors, and rejects outliers and faulty frames.
/// Wavelengths share the scales, but the differences between them count neither as errors nor as outliers.
ScaledData scale_observations(GroupedData grouped);

}  // namespace harker
