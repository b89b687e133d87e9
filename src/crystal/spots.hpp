#pragma once

#include "crystal/algebra.hpp"

namespace harker {

/// A diffraction spot as seen. Coordinates are fast pixel, slow pixel and frame.
struct Spot {
  Vector3 centre;
  Vector3 variance;  ///< of `centre`
  Vector3 spread;    ///< variance of the counts about `centre`
  double counts = 0;
};

}  // namespace harker
