#pragma once

#include <algorithm>
#include <array>

namespace harker {

/// Whether a wavelength is the K-alpha line of a laboratory source, whose beam is unpolarised.
inline bool is_anode_line(double wavelength) {
  // Files give K-alpha 1 or the mean of the doublet, which is about 0.0013 A longer, to 3 decimals or more.
  constexpr std::array means{0.5136, 0.5608, 0.7107, 1.3414, 1.5418, 1.7903, 2.2910};  // In Ag Mo Ga Cu Co Cr
  constexpr double below = 0.0016, above = 0.0003;
  return std::ranges::any_of(
      means, [&](double mean) { return mean - below < wavelength && wavelength < mean + above; });
}

}  // namespace harker
