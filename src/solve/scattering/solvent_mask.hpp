#pragma once

#include <gemmi/symmetry.hpp>
#include <memory>

#include "solve/scattering/mask_grid.hpp"
#include "solve/scattering/scatterer.hpp"

namespace harker {

class Device;
class DeviceMask;

/// Where bulk solvent is in the unit cell (Jiang & Brunger 1994, J. Mol. Biol. 243, 100), one bit a point.
/// Atoms have REFMAC's radii and are widened by a probe, small cavities are closed, and the solvent then
/// grows back.
class SolventMask {
 public:
  SolventMask(std::span<const Scatterer> atoms, const gemmi::UnitCell& cell, const gemmi::SpaceGroup& group);

  [[nodiscard]] const GridSize& size() const { return grid_.size; }
  [[nodiscard]] bool is_solvent(int u, int v, int w) const {
    return ((solvent_[grid_.at(u / 64, v, w)] >> (u % 64)) & 1) != 0;
  }

  /// The transform of solvent of 1 e/A^3. It is zero beyond about 2.7 A, where solvent no longer scatters.
  [[nodiscard]] std::vector<Complex> structure_factors(std::span<const gemmi::Miller> indices) const;

 private:
  gemmi::UnitCell cell_;
  MaskGrid grid_;
  std::vector<MaskWord> solvent_;
};

/// The structure factors of one SolventMask after another, at fixed indices.
class SolventCalculator {
 public:
  /// `device` is null for the CPU.
  SolventCalculator(const gemmi::UnitCell& cell, const gemmi::SpaceGroup& group,
                    std::vector<gemmi::Miller> indices, Device* device);

  std::vector<Complex> calculate(std::span<const Scatterer> atoms);

 private:
  gemmi::UnitCell cell_;
  const gemmi::SpaceGroup* group_;
  std::vector<gemmi::Miller> indices_;
  Device* device_;
  std::shared_ptr<DeviceMask> resident_;  ///< made on first use
};

}  // namespace harker
