#pragma once

#include <cmath>
#include <vector>

namespace harker {

/// A centre with the wrong hand, or whose chiral volume is more than four standard deviations out.
struct ChiralOutlier {
  int atom = 0;
  double z = 0;
  bool inverted = false;
};

/// How far a model is from its dictionaries. NaN where there is nothing to compare.
struct GeometryQuality {
  double rmsz_bond = NAN;
  double rmsz_angle = NAN;
  double rms_bond = NAN;  ///< A
  double rms_angle_deg = NAN;
  std::vector<ChiralOutlier> chiral_outliers;
};

}  // namespace harker
