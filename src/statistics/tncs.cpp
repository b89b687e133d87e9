#include "statistics/tncs.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "compute/fft.hpp"
#include "statistics/wilson.hpp"

namespace harker {
namespace {

// The customary range and height: at this resolution copies that differ by a few degrees still scatter alike.
constexpr double d_max = 10, d_min = 5;
constexpr double min_height = 0.2;
constexpr double min_length = 15;  // A; nearer peaks are vectors within one molecule
constexpr double min_sigmas = 7;   // of the map's noise, which in a small cell is not far below min_height
constexpr float max_e2 = 10;

bool is_near_lattice_point(const gemmi::UnitCell& cell, const gemmi::GroupOps& operations,
                           const gemmi::Fractional& place) {
  return std::ranges::any_of(operations.cen_ops, [&](const gemmi::Op::Tran& centring) {
    return cell.distance_sq(place, gemmi::Fractional(gemmi::Vec3(centring) / gemmi::Op::DEN)) <
           square(min_length);
  });
}

}  // namespace

std::optional<PseudoTranslation> find_pseudo_translation(const MergedData& data,
                                                         std::span<const float> expected) {
  constexpr double spacing = d_min / 3;
  const gemmi::GroupOps operations = data.group->operations();
  const GridSize size{good_fft_size(data.cell.a / spacing + 2, 6),
                      good_fft_size(data.cell.b / spacing + 2, 6),
                      good_fft_size(data.cell.c / spacing + 2, 6)};
  FourierGrid map(size);
  double origin = 0, variance = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const MergedReflection& reflection = data.reflections[i];
    if (const double d = data.cell.calculate_d(reflection.hkl); d > d_max || d < d_min) continue;
    const float e2 = std::clamp(intensity_or_squared_amplitude(reflection).value / expected[i], 0.F, max_e2);
    // Less their mean, the coefficients leave no origin peak and no ripples from it or from missing data.
    const float share = operations.is_reflection_centric(reflection.hkl) ? 0.5F : 1;
    for (const gemmi::Op& operation : operations.sym_ops)
      map.add_wave(operation.apply_to_hkl(reflection.hkl), share * (e2 - 1));
    origin += 2 * share * e2 * operations.sym_ops.size();
    variance += 2 * share * square(e2 - 1) * operations.sym_ops.size();
  }
  if (origin == 0) return std::nullopt;
  map.to_values();
  std::optional<PseudoTranslation> best;
  double least = std::max(min_height * origin, min_sigmas * std::sqrt(2 * variance));
  for (int w = 0; w <= size[2] / 2; ++w) {
    for (int v = 0; v < size[1]; ++v) {
      for (int u = 0; u < size[0]; ++u) {
        if (map.value(u, v, w) <= least) continue;
        const gemmi::Fractional place(1.0 * u / size[0], 1.0 * v / size[1], 1.0 * w / size[2]);
        if (is_near_lattice_point(data.cell, operations, place)) continue;
        least = map.value(u, v, w);
        best = {place, least / origin};
      }
    }
  }
  return best;
}

}  // namespace harker
