#pragma once

#include <cstdint>
#include <string>

#include "crystal/merged.hpp"
#include "crystal/unmerged.hpp"

namespace harker::testing {

/// A crystal whose intensities follow Wilson's statistics and can be looked up for any index.
struct PlantedCrystal {
  std::string group = "P 21 21 21";
  gemmi::UnitCell cell{38, 47, 59, 90, 90, 90};
  double d_min = 2.5;
  double photons = 3000;  ///< mean intensity at zero angle
  double b_factor = 25;
  gemmi::SMat33<double> anisotropy{};
  double anomalous = 0;  ///< root mean square of the anomalous amplitude, over that of the whole
  double twin_fraction = 0;
  gemmi::Op twin_law = gemmi::Op::identity();
  std::uint64_t seed = 1;
  double dispersive = 0;                  ///< like `anomalous`, but the same for Friedel mates
  std::vector<gemmi::Vec3> translations;  ///< fractional, from the first copy to others that are turned alike
  double likeness = 0.9;                  ///< the share of their scattering that the copies have in common
  double near_symmetry = 0;  ///< the correlation of the structure factors that `twin_law` relates

  [[nodiscard]] const gemmi::SpaceGroup* space_group() const { return gemmi::find_spacegroup_by_name(group); }
  [[nodiscard]] double mean_intensity(const gemmi::Miller& hkl) const;
  [[nodiscard]] double intensity(const gemmi::Miller& hkl) const;
  /// Mean intensities with normal errors of `sigma`, absent reflections included.
  [[nodiscard]] MergedData merged(float sigma) const;
};

/// A rotation sweep of such a crystal, with photon noise and the usual systematic errors.
struct PlantedSweep {
  PlantedCrystal crystal;
  int frames = 120;
  double step_deg = 1;
  double background = 20;  ///< photons under a spot
  double scale_swing = 0.3;
  double decay = 4;  ///< A^2 by the last frame
  double absorption = 0.15;
  double proportional_error = 0.03;
  std::uint64_t mounting = 0;  ///< changes the orientation and the noise
  double wavelength = 1;

  /// In the crystal's own axes and centring, with sigmas from the photons that were counted.
  [[nodiscard]] UnmergedData observe() const;
};

/// The same observations in P 1 on the reduced cell, as integration gives them.
UnmergedData on_reduced_cell(const UnmergedData& data);

/// Sweeps as one file holds them, with batches numbered from 1, 1001 and so on.
UnmergedData in_one_file(const std::vector<UnmergedData>& sweeps);

/// The same observations with other indices, on the same cell.
UnmergedData indexed_otherwise(UnmergedData data, const char* triplet);

}  // namespace harker::testing
