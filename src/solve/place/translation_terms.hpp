#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "compute/fft.hpp"
#include "compute/portable.hpp"
#include "solve/place/kernels.hpp"

// What the translation function is built from, on the CPU and on a card.

namespace harker::place {

/// The product of two symmetry mates' structure factors, or of one mate's and the known part's.
struct CrossTerm {
  int mate;
  int other;       ///< -1 for the known part
  Linear to_wave;  ///< turns an index into that of the wave on the function's grid
  Shift shift;     ///< between the two, fractional
};

/// The sum, over terms and reflections, of weight * F(mate) * conj F(other) * exp(2 pi i h . shift) * wave.
struct TranslationTerms {
  GridSize size{};
  std::vector<CrossTerm> terms;
  /// Three arrays over the reflections: the real and imaginary weights of the terms with the known part, and
  /// the weights of the others.
  std::vector<float> weights;
};

/// Nothing if the wave is constant, or too short for the grid.
HARKER_HOST_DEVICE inline std::optional<std::array<int, 3>> wave_of(const CrossTerm& term, const Shift& hkl,
                                                                    const GridSize& size) {
  const Shift exact = applied(term.to_wave, hkl);
  const std::array<int, 3> wave{static_cast<int>(exact[0]), static_cast<int>(exact[1]),
                                static_cast<int>(exact[2])};
  const bool fits =
      2 * std::abs(wave[0]) < size[0] && 2 * std::abs(wave[1]) < size[1] && 2 * std::abs(wave[2]) < size[2];
  if (!fits || (wave[0] == 0 && wave[1] == 0 && wave[2] == 0)) return std::nullopt;
  return wave;
}

struct Peak {
  Shift point;  ///< in grid steps
  float height;
};

/// Lower peaks than this share of the highest point are not looked at.
inline constexpr float least_peak_share = 0.6F;

/// Moves a local maximum of `value_at(u, v, w)` to the top of a parabola along each axis.
template <typename ValueAt>
HARKER_HOST_DEVICE std::optional<Peak> peak_at(const ValueAt& value_at, const GridSize& size,
                                               const std::array<int, 3>& at) {
  const float value = value_at(at[0], at[1], at[2]);
  Peak peak{{}, value};
  for (int axis = 0; axis < 3; ++axis) {
    const auto beside = [&](int step) {
      std::array<int, 3> near = at;
      near[axis] = (at[axis] + step + size[axis]) % size[axis];
      return value_at(near[0], near[1], near[2]);
    };
    const float below = beside(-1);
    const float above = beside(1);
    if (below > value || above > value) return std::nullopt;
    peak.point[axis] = static_cast<float>(at[axis]);
    if (const float bend = 2 * value - below - above; bend > 0) {
      peak.point[axis] += (above - below) / (2 * bend);
      peak.height += (above - below) * (above - below) / (8 * bend);
    }
  }
  return peak;
}

}  // namespace harker::place
