#pragma once

#include "solve/maps/coefficients.hpp"
#include "solve/maps/regions.hpp"

namespace harker {

/// Difference density that is too large for a water.
struct Blob {
  gemmi::Position centre;
  double volume = 0;               ///< A^3
  double electrons = 0;            ///< above the contour: twice what the map shows
  std::vector<int> nearest_atoms;  ///< to its centre, nearest first; at least one
};

/// Each once, in the copy that lies nearest to the atoms.
struct Blobs {
  std::vector<Blob> list;  ///< strongest first
  gemmi::UnitCell cell;
  GridSize size{};
  std::vector<bool> inside;  ///< for each point of a grid over the cell

  [[nodiscard]] bool contain(const gemmi::Position& point) const;
};

/// In the difference map, blurred so that the atoms of a weak ligand run together and stand out from the
/// noise.
Blobs find_blobs(const MapCoefficients& maps, std::span<const Scatterer> atoms, const Amplitudes& data);

/// Waters may stand in for a ligand, so these maps leave out the atoms from `first_water` on that lie in a
/// blob of the dry model. The others stay, since the maps are cleaner with them. `device` is null for the
/// CPU.
MapCoefficients maps_without_stand_ins(const Amplitudes& data, std::span<const Scatterer> atoms,
                                       std::size_t first_water, Device* device);

/// The peaks of a difference map that are as compact as a water, lie near the atoms and are in no blob. Each
/// is given once, highest first, with its height in sigma.
std::vector<Peak> lone_peaks(const DensityMap& difference, std::span<const Scatterer> atoms,
                             const gemmi::SpaceGroup& group, const Blobs& blobs);

struct PeakBesideModel {
  Peak peak;  ///< its height is in sigma
  int nearest_atom = 0;
  double distance = 0;
};

/// Every peak above `sigmas` once, in the copy that lies nearest to the atoms; highest first.
std::vector<PeakBesideModel> peaks_above(double sigmas, const DensityMap& map,
                                         std::span<const Scatterer> atoms, const gemmi::SpaceGroup& group);

}  // namespace harker
