#include "reduce/index/origin.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "compute/parallel.hpp"

namespace harker {
namespace {

/// The beam centres that put a lattice point at the origin, likeliest first.
std::vector<Lattice> possible_origins(const ShiftedBasis& found, const Sweep& sweep, double middle_frame) {
  constexpr int reach = 5;
  constexpr std::size_t most_origins = 16;
  constexpr double farthest_mm = 8;
  const Matrix3 spindle = rotation_about(sweep.axis, sweep.angle_at(middle_frame));
  const Vector3 nearest =
      found.shift -
      found.reciprocal_basis * Vector3((found.reciprocal_basis.inverse() * found.shift).array().rint());
  std::vector<Vector3> shifts;
  for (int h = -reach; h <= reach; ++h)
    for (int k = -reach; k <= reach; ++k)
      for (int l = -reach; l <= reach; ++l)
        shifts.emplace_back(spindle * (nearest + found.reciprocal_basis * Vector3(h, k, l)));
  // A wrong beam centre shifts points across the beam, and hardly along it.
  std::ranges::stable_sort(
      shifts, {}, [](const Vector3& shift) { return shift.head<2>().squaredNorm() + square(3 * shift.z()); });

  std::vector<Lattice> lattices;
  for (const Vector3& shift : std::span(shifts).first(most_origins)) {
    const Vector2 shift_mm = shift.head<2>() * sweep.wavelength * sweep.detector.distance_mm();
    if (!lattices.empty() && shift_mm.norm() > farthest_mm) continue;
    lattices.push_back({sweep, found.reciprocal_basis});
    for (Panel& panel : lattices.back().sweep.detector.panels) panel.origin.head<2>() -= shift_mm;
  }
  return lattices;
}

}  // namespace

std::array<Vector3, 4> possible_axes(const Sweep& header) {
  const Vector3 across = Vector3::UnitZ().cross(header.axis).normalized();
  return {header.axis, -header.axis, across, -across};
}

Sweep recentred(Sweep header, const Sweep& found) {
  header.detector.set_beam_px(found.detector.beam_px());
  header.axis =
      std::ranges::max(possible_axes(header), {}, [&](const Vector3& axis) { return axis.dot(found.axis); });
  return header;
}

std::optional<Indexing> fit_best_origin(std::span<const Spot> spots, const Sweep& header, Sweep sweep,
                                        ShiftedBasis basis) {
  constexpr int most_moves = 5;
  const std::vector<Spot> some = thinned(spots, 400);
  double middle_frame = 0;
  for (const Spot& spot : some) middle_frame += spot.centre.z() / static_cast<double>(some.size());
  for (int move = 0;; ++move) {
    const std::vector<Lattice> origins = possible_origins(basis, sweep, middle_frame);
    std::vector<std::optional<Indexing>> fits(origins.size());
    parallel_for(origins.size(), [&](std::size_t i) { fits[i] = fit_outwards(some, origins[i]); });
    const std::optional<Indexing>& best = *std::ranges::max_element(fits, {}, merit);
    if (!best) return {};
    const auto is_at = [](const std::optional<Indexing>& fit, const Sweep& other) {
      return fit && beam_shift_px(fit->lattice.sweep, other) < same_beam_px;
    };
    if (is_at(fits.front(), header) && first_choice_advantage * merit(fits.front()) >= merit(best))
      return fit_outwards(spots, origins.front());

    const bool stays = is_at(best, sweep);
    sweep = recentred(header, best->lattice.sweep);
    basis = {best->lattice.reciprocal_basis, Vector3::Zero()};
    if (!stays && move < most_moves) continue;
    std::optional<Indexing> result = fit_outwards(spots, {sweep, basis.reciprocal_basis});
    for (const std::optional<Indexing>& fit : fits)
      if (result && clear_lead * merit(fit) > merit(best) && !is_at(fit, sweep)) ++result->rival_origins;
    return result;
  }
}

}  // namespace harker
