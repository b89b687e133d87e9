#include "solve/refine/twin.hpp"

#include <gemmi/twin.hpp>

#include "base/units.hpp"
#include "solve/maps/coefficients.hpp"
#include "statistics/twinning.hpp"

namespace harker {

std::optional<gemmi::Op> refinable_twin_law(const MergedData& data, const Amplitudes& amplitudes) {
  if (gemmi::find_twin_laws(data.cell, data.group, twin_obliquity_deg, false).empty()) return std::nullopt;
  MergedData measured{data.cell, data.group};
  std::vector<float> expected;
  for (std::size_t i = 0; i < data.reflections.size(); ++i) {
    if (!data.reflections[i].amplitude.mean.present()) continue;
    measured.reflections.push_back(data.reflections[i]);
    expected.push_back(square(amplitudes.reflections[i].unit));
  }
  const std::optional<TwinAnalysis> analysis = analyse_twinning(measured, expected);
  if (!analysis || !analysis->twinned || !analysis->law) return std::nullopt;
  const gemmi::Op& law = analysis->law->operation;
  const bool twofold = data.group->operations().find_by_rotation((law * law).rot) != nullptr;
  return twofold ? std::optional(law) : std::nullopt;
}

void add_twin_mates(MergedData& data, const gemmi::Op& law) {
  const gemmi::GroupOps operations = data.group->operations();
  const gemmi::ReciprocalAsu asu(data.group);
  std::vector<gemmi::Miller> mates;
  for (const MergedReflection& reflection : data.reflections)
    if (reflection.amplitude.mean.present())
      mates.push_back(asu.to_asu(law.apply_to_hkl(reflection.hkl), operations).first);
  add_unmeasured(data, std::move(mates));
}

}  // namespace harker
