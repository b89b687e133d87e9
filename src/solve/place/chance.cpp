#include "solve/place/chance.hpp"

#include <algorithm>

#include "solve/scattering/amplitudes.hpp"

namespace harker {

double convincing_r_free(const MergedData& data, double z) {
  // Refined wrong placements end near 0.55, on data whose normalised amplitudes deviate from their mean by
  // 42%, as acentric ones do under Wilson's distribution.
  constexpr double rare_z = 7.5;
  const double limit = z < rare_z ? 0.48 : 0.52;
  constexpr double wilson_deviation = 0.42;
  constexpr double error_of_one = 0.4;  // of R, which falls as the root of the count
  std::vector<double> normalised;
  double sum = 0;
  int free = 0;
  for (const Amplitude& amplitude : amplitudes_of(data).reflections) {
    free += amplitude.free && amplitude.measured();
    constexpr float well_measured = 0.9F;
    if (amplitude.centric || amplitude.reliability < well_measured) continue;
    sum += normalised.emplace_back(amplitude.observed / amplitude.unit);
  }
  if (free == 0 || normalised.empty()) return 0;
  double deviation = 0;
  for (const double e : normalised) deviation += std::abs(e / sum - 1.0 / normalised.size());
  return limit * std::min(1.0, deviation / wilson_deviation) - error_of_one / std::sqrt(free);
}

}  // namespace harker
