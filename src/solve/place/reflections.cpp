#include "solve/place/reflections.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "solve/scattering/amplitudes.hpp"
#include "statistics/tncs.hpp"

namespace harker::place {
namespace {

constexpr double d_max = 25;  // lower orders are mostly solvent, and often in the beam stop's shadow
constexpr std::size_t least_count = 100;

MergedData working_set(const MergedData& data, const std::vector<Symmetry>& groups, double d_min,
                       std::size_t max_count) {
  std::vector<gemmi::GroupOps> operations{data.group->operations()};
  for (const Symmetry& symmetry : groups) operations.push_back(symmetry.group->operations());
  std::vector<std::pair<double, std::size_t>> order;
  for (std::size_t i = 0; i < data.reflections.size(); ++i) {
    const MergedReflection& reflection = data.reflections[i];
    const double s2 = data.cell.calculate_1_d2(reflection.hkl);
    if (reflection.is_free() || !reflection.amplitude.mean.present()) continue;
    if (s2 < 1 / square(d_max) || s2 > 1 / square(d_min)) continue;
    const auto forbids = [&](const gemmi::GroupOps& group) {
      return group.is_systematically_absent(reflection.hkl);
    };
    if (std::ranges::none_of(operations, forbids)) order.emplace_back(s2, i);
  }
  std::ranges::sort(order);
  order.resize(std::min(order.size(), max_count));
  MergedData working{data.cell, data.group, data.wavelength};
  working.reflections.reserve(order.size());
  for (const auto& [s2, i] : order) working.reflections.push_back(data.reflections[i]);
  return working;
}

std::array<Floats*, 11> columns(Reflections& r) {
  return {&r.h, &r.k, &r.l, &r.s2, &r.e, &r.d_obs, &r.freedom, &r.scale, &r.solvent, &r.unit, &r.modulation};
}

}  // namespace

void Reflections::keep(Range range) {
  for (Floats* column : columns(*this)) *column = range.of(*column).eval();
}

Reflections normalised_reflections(const MergedData& data, const std::vector<Symmetry>& groups, double d_min,
                                   std::size_t max_count) {
  const MergedData working = working_set(data, groups, d_min, max_count);
  const std::size_t count = working.reflections.size();
  if (count < least_count) return {};
  const std::vector<Amplitude> amplitudes = amplitudes_of(working).reflections;
  const gemmi::GroupOps operations = data.group->operations();

  Reflections result;
  for (Floats* column : columns(result)) column->setZero(whole_blocks(count));
  result.freedom.setOnes();
  result.modulation.setOnes();
  for (std::size_t i = 0; i < count; ++i) {
    const Amplitude& amplitude = amplitudes[i];
    const gemmi::Miller& hkl = amplitude.hkl;
    const float freedom = amplitude.centric ? 0.5F : 1;
    constexpr double outlier_exponent = 13;  // a chance of about one in a million
    const bool is_outlier = freedom * square(amplitude.effective) > outlier_exponent;
    result.h[i] = hkl[0];
    result.k[i] = hkl[1];
    result.l[i] = hkl[2];
    result.s2[i] = amplitude.s2;
    result.e[i] = is_outlier ? 1 : amplitude.effective;
    result.d_obs[i] = is_outlier ? 0 : amplitude.reliability;
    result.freedom[i] = freedom;
    result.unit[i] = amplitude.unit;
    result.scale[i] =
        1 / std::sqrt(operations.sym_ops.size() * operations.epsilon_factor_without_centering(hkl));
  }
  std::vector<float> expected(count);
  std::ranges::transform(amplitudes, expected.begin(),
                         [](const Amplitude& amplitude) { return square(amplitude.unit); });
  if (const std::optional<PseudoTranslation> found = allow_for_pseudo_translation(working, expected)) {
    result.pseudo_translation = to_eigen(found->vector);
    result.modulation.head(count) = Floats::Map(expected.data(), count) / result.unit.head(count).square();
  }
  result.s2.tail(result.size() - count) = result.s2[count - 1];
  // Babinet's term, with the constants of Read 2001, Acta Cryst. D57, 1373.
  result.solvent = (1 - 0.95F * (-300.F / 4 * result.s2).exp()).sqrt();
  return result;
}

}  // namespace harker::place
