#pragma once

#include <cmath>
#include <gemmi/symmetry.hpp>
#include <gemmi/unitcell.hpp>
#include <vector>

namespace harker {

struct Measurement {
  float value = NAN;
  float sigma = NAN;  ///< may be NaN beside a value, where a file gives none
  [[nodiscard]] bool present() const { return !std::isnan(value); }
};

/// A quantity averaged over Friedel mates, and for each mate.
struct FriedelSet {
  Measurement mean;
  Measurement plus;
  Measurement minus;
};

inline constexpr int no_flag = -1;

struct MergedReflection {
  gemmi::Miller hkl{};
  FriedelSet intensity;
  FriedelSet amplitude;
  int free_flag = no_flag;  ///< 0 is the free set
  [[nodiscard]] bool is_free() const { return free_flag == 0; }
};

/// Unique reflections in CCP4's asymmetric unit, sorted by index. Those that `group` forbids by a screw axis
/// are kept, since screw axes stay open until a model has voted.
struct MergedData {
  gemmi::UnitCell cell;
  const gemmi::SpaceGroup* group = nullptr;
  double wavelength = 0;  ///< 0 if unknown
  std::vector<MergedReflection> reflections;
};

/// A space group and an indexing for data: index h becomes reindex.apply_to_hkl(h).
struct Setting {
  const gemmi::SpaceGroup* group = nullptr;
  gemmi::Op reindex = gemmi::Op::identity();
};

/// The cell in the setting's axes, with exactly the metric that its group demands.
gemmi::UnitCell cell_in_setting(gemmi::UnitCell cell, const Setting& setting);

/// The cell nearest to `cell` that the rotations leave unchanged.
gemmi::UnitCell symmetrised_cell(const gemmi::UnitCell& cell, const std::vector<gemmi::Op>& rotations);

/// The same measurements in another setting of the same point group and lattice. Friedel mates keep their
/// sign and reflections their flags.
MergedData in_setting(const MergedData& data, const Setting& setting);

/// Moves every reflection to the asymmetric unit, sorts, and averages those that then share an index.
void gather_in_asu(MergedData& data);

/// The mean of two measurements, weighted by their sigmas where both have one. Either may be missing.
Measurement weighted_mean(const Measurement& a, const Measurement& b);

/// The smallest spacing of any reflection, in A.
double resolution_of(const MergedData& data);

}  // namespace harker
