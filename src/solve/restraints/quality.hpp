#pragma once

#include <cmath>
#include <vector>

namespace harker {

/// How far a model is from its dictionaries. NaN where there is nothing to compare.
struct GeometryQuality {
  double rmsz_bond = NAN;
  double rmsz_angle = NAN;
  double rms_bond = NAN;  ///< A
  double rms_angle_deg = NAN;
  std::vector<int> inverted_centres;  ///< atoms
};

}  // namespace harker
