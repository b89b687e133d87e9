#pragma once

#include <cstdint>
#include <gemmi/symmetry.hpp>

#include "compute/fft.hpp"
#include "solve/scattering/scatterer.hpp"

namespace harker {

/// Where bulk solvent is in the unit cell (Jiang & Brunger 1994, J. Mol. Biol. 243, 100), one bit a point.
/// Atoms have REFMAC's radii and are widened by a probe, and the solvent then grows back. Small cavities are
/// left as solvent, because closing them does not lower R-free.
class SolventMask {
 public:
  SolventMask(std::span<const Scatterer> atoms, const gemmi::UnitCell& cell, const gemmi::SpaceGroup& group);

  [[nodiscard]] const GridSize& size() const { return size_; }
  [[nodiscard]] bool is_solvent(int u, int v, int w) const {
    return ((row(v, w)[u / 64] >> (u % 64)) & 1) != 0;
  }

  /// The transform of solvent of 1 e/A^3. It is zero beyond about 2.7 A, where solvent no longer scatters.
  [[nodiscard]] std::vector<Complex> structure_factors(std::span<const gemmi::Miller> indices) const;

 private:
  std::uint64_t* row(int v, int w) { return &bits_[(v + std::size_t{1} * w * size_[1]) * words_]; }
  [[nodiscard]] const std::uint64_t* row(int v, int w) const {
    return &bits_[(v + std::size_t{1} * w * size_[1]) * words_];
  }
  void remove_atoms(std::span<const Scatterer> atoms, const gemmi::SpaceGroup& group);

  void grow();

  gemmi::UnitCell cell_;
  GridSize size_;
  gemmi::SMat33<double> metric_;  ///< gives the squared length of an offset in grid steps
  int words_;                     ///< in a row
  std::vector<std::uint64_t> bits_;
};

}  // namespace harker
