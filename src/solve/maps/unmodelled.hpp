#pragma once

#include "solve/maps/coefficients.hpp"
#include "solve/maps/regions.hpp"

namespace harker {

/// Difference density that is too large for a water.
struct Blob {
  gemmi::Position centre;
  double volume = 0;     ///< A^3
  double electrons = 0;  ///< above the contour
  int nearest_atom = 0;
};

/// What the difference map shows beyond the model, each thing once, in the copy that lies nearest to the
/// atoms.
struct Unmodelled {
  std::vector<Blob> blobs;  ///< strongest first
  std::vector<Peak> peaks;  ///< outside the blobs, highest first; their heights are in sigma
};

Unmodelled find_unmodelled(const MapCoefficients& maps, std::span<const Scatterer> atoms,
                           const Amplitudes& data);

}  // namespace harker
