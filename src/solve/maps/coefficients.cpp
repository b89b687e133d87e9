#include "solve/maps/coefficients.hpp"

#include <algorithm>
#include <gemmi/reciproc.hpp>

namespace harker {

void add_unmeasured(MergedData& data, std::vector<gemmi::Miller> indices) {
  const gemmi::GroupOps operations = data.group->operations();
  std::erase_if(indices, [&](const gemmi::Miller& hkl) {
    return std::ranges::binary_search(data.reflections, hkl, {}, &MergedReflection::hkl) ||
           operations.is_systematically_absent(hkl);
  });
  std::ranges::sort(indices);
  for (const gemmi::Miller& hkl : indices) data.reflections.push_back({hkl});
  std::ranges::inplace_merge(data.reflections, data.reflections.end() - std::ssize(indices), {},
                             &MergedReflection::hkl);
}

MergedData with_every_low_resolution_index(MergedData data) {
  constexpr double low_resolution = 3.5;
  const gemmi::GroupOps operations = data.group->operations();
  add_unmeasured(
      data, gemmi::make_miller_vector(data.cell, data.group, std::max(low_resolution, resolution_of(data))));
  std::erase_if(data.reflections,
                [&](const MergedReflection& r) { return operations.is_systematically_absent(r.hkl); });
  return data;
}

MapCoefficients map_coefficients(const ModelFit& fit) {
  MapCoefficients maps{fit.data().indices()};
  const std::vector<MapTerms> terms = fit.map_terms();
  for (std::size_t i = 0; i < terms.size(); ++i) {
    maps.model.push_back(terms[i].model);
    maps.density.push_back(terms[i].model +
                           (fit.data().reflections[i].centric ? 1.0F : 2.0F) * terms[i].difference);
    maps.difference.push_back(terms[i].difference);
    maps.phase_weights.push_back(terms[i].phase_weight);
  }
  return maps;
}

std::vector<Complex> anomalous_coefficients(const MapCoefficients& maps, const MergedData& data) {
  const gemmi::GroupOps operations = data.group->operations();
  std::vector<Complex> result(maps.indices.size(), Complex(NAN, NAN));
  bool any = false;
  for (std::size_t i = 0; i < result.size(); ++i) {
    const FriedelSet& f = data.reflections[i].amplitude;
    if (!f.plus.present() || !f.minus.present() || operations.is_reflection_centric(maps.indices[i]))
      continue;
    result[i] = Complex(0, f.minus.value - f.plus.value) * maps.phase_weights[i];
    any = any || f.plus.value != f.minus.value;
  }
  if (!any) result.clear();
  return result;
}

}  // namespace harker
