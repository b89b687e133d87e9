#pragma once

#include <vector>

#include "crystal/merged.hpp"

namespace harker {

/// The mean intensity as a function of place in reciprocal space: a curve in resolution times an anisotropic
/// fall-off. It is positive everywhere, also where the data are only noise.
struct WilsonModel {
  gemmi::Mat33 reciprocal_basis;  ///< turns an index into a Cartesian vector s, of length 1 / d
  std::vector<double> knots_s2;
  std::vector<double> log_intensity;  ///< at each knot; linear in s2 between and beyond them
  /// The traceless part of B, in A^2 and in the cell's Cartesian frame: intensities fall as exp(-s.B.s / 2).
  gemmi::SMat33<double> anisotropy{};
  double anisotropy_error = 0;  ///< standard error of its worst-determined element

  /// The mean intensity of general reflections (epsilon = 1) around `hkl`.
  [[nodiscard]] double mean_intensity(const gemmi::Miller& hkl) const;
  /// The same without the anisotropy.
  [[nodiscard]] double isotropic_intensity(double s2) const;
};

/// The mean intensity, or else the squared amplitude with a sigma of 0.
Measurement intensity_or_squared_amplitude(const MergedReflection& reflection);

/// Fits the model to intensities, or else to amplitudes, allowing for their errors and for outliers.
WilsonModel fit_wilson(const MergedData& data);

/// For each reflection, epsilon (without centring) times the mean intensity: E^2 is the intensity over this.
std::vector<float> expected_intensities(const MergedData& data, const WilsonModel& model);

}  // namespace harker
