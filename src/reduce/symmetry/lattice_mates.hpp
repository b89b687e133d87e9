#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "crystal/unmerged.hpp"
#include "reduce/symmetry/settings.hpp"

namespace harker {

/// An observation among those that the rotations of the lattice relate to it.
struct LatticeMate {
  int batch = 0;
  int turn = 0;         ///< the rotation that takes its index to that of its set, or to the Friedel mate
  float intensity = 0;  ///< normalised
  float sigma = 0;
  float compressed = 0;  ///< the intensity on a scale that stops the few strongest from deciding
};

/// The factor on a variance that compression brings about near an intensity.
inline double compression_at(double intensity) { return 1 / (1 + intensity * intensity / 4); }

/// Sets of observations that would be equivalent if the crystal had all the symmetry of its lattice.
struct LatticeMates {
  std::vector<LatticeMate> mates;
  std::vector<std::uint32_t> starts;  ///< of each set, and then the end of the last

  [[nodiscard]] std::size_t set_count() const { return starts.size() - 1; }
  [[nodiscard]] std::span<const LatticeMate> set(std::size_t index) const {
    return std::span(mates).subspan(starts[index], starts[index + 1] - starts[index]);
  }
};

/// Whole sets with about `size` observations in all, from the range where single observations have signal,
/// and none on a symmetry element. `rotations` act on the reduced cell. Intensities are divided by `scales`
/// if there are any, where NaN leaves one out, and are otherwise scaled roughly.
LatticeMates sample_lattice_mates(const UnmergedData& data, std::span<const float> scales,
                                  const ReducedLattice& lattice, const Rotations& rotations, double size);

/// The position of a rotation in the list of its group.
int position_in(const Rotations& rotations, const gemmi::Op& rotation);

}  // namespace harker
