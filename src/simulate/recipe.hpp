#pragma once

namespace harker {

/// The experiment that is simulated.
struct Recipe {
  double d_min = 2;  ///< at the edge of the detector
  double wavelength = 1;
  double rotation_deg = 90;
  double step_deg = 0.5;
  double mosaicity_deg = 0.06;  ///< standard deviation
  double slip_deg = 0.05;       ///< how far the crystal turns in its mount over the sweep
  double background = 0.5;      ///< counts in a pixel of one frame, near the beam
  double edge_counts = 8;       ///< mean counts of a reflection at d_min
  unsigned seed = 1;
};

}  // namespace harker
