#include "reduce/index/index.hpp"

#include <algorithm>
#include <utility>

#include "base/units.hpp"
#include "compute/parallel.hpp"
#include "reduce/index/basis.hpp"

namespace harker {
namespace {

constexpr std::size_t fewest_spots = 20;
constexpr double same_beam_px = 2;
/// Spots that are closer than this run into each other.
constexpr double resolvable_px = 3.5;
/// What the header says, or the smaller cell, stands unless something else has this many times its merit.
constexpr double first_choice_advantage = 1.15;

template <typename T>
std::vector<T> thinned(std::span<const T> all, std::size_t most) {
  std::vector<T> some(std::min(most, all.size()));
  for (std::size_t i = 0; i < some.size(); ++i) some[i] = all[i * all.size() / some.size()];
  return some;
}

std::vector<Vector3> points_of(std::span<const Spot> spots, const Sweep& sweep) {
  const Diffractometer diffractometer(sweep);
  std::vector<Vector3> points(spots.size());
  std::ranges::transform(spots, points.begin(),
                         [&](const Spot& spot) { return diffractometer.point_at(spot.centre); });
  return points;
}

/// The spots in order of scattering angle, so that any front part of them is a low-resolution set.
std::vector<Spot> by_resolution(std::span<const Spot> spots, const Sweep& sweep) {
  const std::vector<Vector3> points = points_of(spots, sweep);
  std::vector<std::pair<double, std::size_t>> order(spots.size());
  for (std::size_t i = 0; i < spots.size(); ++i) order[i] = {points[i].squaredNorm(), i};
  std::ranges::sort(order);
  std::vector<Spot> sorted(spots.size());
  std::ranges::transform(order, sorted.begin(), [&](const auto& entry) { return spots[entry.second]; });
  return sorted;
}

/// Sorts spots into those near a lattice point and the rest.
Indexing assign_indices(std::span<const Spot> spots, const Lattice& lattice) {
  constexpr double tolerance = 0.3;
  const Diffractometer diffractometer(lattice.sweep);
  const Matrix3 direct = lattice.reciprocal_basis.inverse();
  Indexing result{lattice};
  for (const Spot& spot : spots) {
    const Eigen::Array3d indices = direct * diffractometer.point_at(spot.centre);
    const Eigen::Array3i whole = indices.rint().cast<int>();
    if ((indices - indices.rint()).abs().maxCoeff() < tolerance && !whole.isZero()) {
      const Side side = diffractometer.side_of(diffractometer.ray_to(spot.centre.head<2>()));
      result.indexed.push_back({spot, {{whole[0], whole[1], whole[2]}, side}});
    } else {
      result.unindexed.push_back(spot);
    }
  }
  return result;
}

/// A pixel's width in reciprocal space, near the beam.
double reciprocal_pixel(const Sweep& sweep) {
  return sweep.detector.panels.front().fast.norm() / (sweep.wavelength * sweep.detector.distance_mm());
}

double beam_shift_px(const Sweep& a, const Sweep& b) {
  return (a.detector.beam_px() - b.detector.beam_px()).norm();
}

/// Spots that fall near lattice points by chance miss their predictions by a good part of the spot spacing.
bool is_better_than_chance(const Indexing& indexing) {
  constexpr double largest_error_px = 5;
  const double spacing_px =
      std::cbrt(indexing.lattice.reciprocal_basis.determinant()) / reciprocal_pixel(indexing.lattice.sweep);
  const double closest_px = indexing.lattice.reciprocal_basis.colwise().norm().minCoeff() /
                            reciprocal_pixel(indexing.lattice.sweep);
  return indexing.indexed.size() >= fewest_spots && closest_px > resolvable_px / 2 &&
         indexing.typical_error.head<2>().norm() < std::min(0.08 * spacing_px, largest_error_px);
}

/// Grows with the share of the spots that a lattice explains, and with how closely and naturally it does so.
double merit(const std::optional<Indexing>& fit) {
  if (!fit) return 0;
  const double error = std::cbrt((fit->typical_error.array() + 0.05).prod());
  return fit->indexed_fraction() / error / (1 + fit->misalignment / 40);
}

/// Works outwards from low resolution, where a rough lattice still gives the right indices.
std::optional<Indexing> fit_outwards(std::span<const Spot> spots, const Lattice& start) {
  constexpr std::size_t first_spots = 300;
  constexpr std::size_t most_spots = 1500;
  GeometryFilter filter(start);
  for (std::size_t count = first_spots; count < 3 * std::max(spots.size(), first_spots); count *= 3) {
    const std::vector<Spot> some = thinned(spots.first(std::min(count, spots.size())), most_spots);
    filter.refine(assign_indices(some, filter.lattice()).indexed);
  }
  Indexing result = assign_indices(spots, filter.lattice());
  const GeometryFit fit = filter.refine(result.indexed);
  const std::vector<IndexedSpot> assigned = std::exchange(result.indexed, {});
  for (std::size_t i = 0; i < assigned.size(); ++i) {
    if (fit.explained[i])
      result.indexed.push_back(assigned[i]);
    else
      result.unindexed.push_back(assigned[i].spot);
  }
  result.lattice = filter.lattice();
  result.typical_error = fit.typical_error;
  result.misalignment = filter.misalignment();
  if (!is_better_than_chance(result)) return {};
  return result;
}

/// The beam centres that put a lattice point at the origin, likeliest first.
std::vector<Lattice> possible_origins(const ShiftedBasis& found, const Sweep& sweep, double middle_frame) {
  constexpr int reach = 7;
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

/// The header's geometry with the beam centre, and the general direction of the axis, that have been found.
Sweep recentred(Sweep header, const Sweep& found) {
  header.detector.set_beam_px(found.detector.beam_px());
  const Vector3 across = Vector3::UnitZ().cross(header.axis).normalized();
  header.axis = std::ranges::max(std::array<Vector3, 4>{header.axis, -header.axis, across, -across}, {},
                                 [&](const Vector3& axis) { return axis.dot(found.axis); });
  return header;
}

/// In a thin wedge, indices that are all off by one fit nearly as well as the right ones, with the detector
/// and the axis tilted a little. A header that points straight at an origin settles it. Otherwise the fit
/// improves towards the right origin, so the search moves to the best one nearby until that stays the same.
std::optional<Indexing> fit_best_origin(std::span<const Spot> spots, const Sweep& header, Sweep sweep,
                                        ShiftedBasis basis) {
  constexpr double clear_lead = 1.35;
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

/// Corrects a cell that is a multiple or a fraction of the true one.
Indexing with_true_cell(Indexing indexing, std::span<const Spot> spots) {
  for (int attempt = 0; attempt < 4 && indexing.rival_origins == 0; ++attempt) {
    const auto& [sweep, basis] = indexing.lattice;
    std::vector<Vector3> indexed;
    indexed.reserve(indexing.indexed.size());
    for (const IndexedSpot& each : indexing.indexed) indexed.emplace_back(basis * each.key.index());
    std::optional<Matrix3> other = without_empty_classes(basis, indexed);
    if (!other) other = with_fractional_indices(basis, points_of(indexing.unindexed, sweep), indexed.size());
    if (!other && !reduced(basis).isApprox(basis, 1e-6) && attempt == 0) other = reduced(basis);
    std::optional<Indexing> refit = other ? fit_outwards(spots, {sweep, *other}) : std::nullopt;
    if (first_choice_advantage * merit(refit) < merit(indexing)) break;
    indexing = std::move(*refit);
  }
  return indexing;
}

/// `points` are in order of length.
std::vector<ShiftedBasis> find_bases(std::span<const Vector3> points, const Sweep& sweep) {
  if (points.size() < fewest_spots) return {};
  // Beyond some thirty orders a period is too sharp for the grid of directions to find.
  constexpr double orders = 30;
  constexpr std::size_t fewest_points = 350;
  constexpr std::size_t most_points = 800;
  const double spacing = neighbour_distance(points.first(std::min(points.size(), 4 * most_points)),
                                            resolvable_px * reciprocal_pixel(sweep));
  const auto within = static_cast<std::size_t>(
      std::ranges::count_if(points, [&](const Vector3& p) { return p.norm() < orders * spacing; }));
  const std::vector<Vector3> some =
      thinned(points.first(std::min(points.size(), std::max(within, fewest_points))), most_points);
  return choose_bases(find_lattice_vectors(some, spacing), some);
}

std::optional<Indexing> search(std::span<const Spot> unsorted, const Sweep& sweep, bool beam_is_known) {
  const std::vector<Spot> spots = by_resolution(unsorted, sweep);

  std::optional<Indexing> best;
  for (const ShiftedBasis& basis : find_bases(points_of(spots, sweep), sweep)) {
    if (best && best->indexed_fraction() > 0.8) break;
    std::optional<Indexing> found = beam_is_known ? fit_outwards(spots, {sweep, basis.reciprocal_basis})
                                                  : fit_best_origin(spots, sweep, sweep, basis);
    if (found) found = with_true_cell(*found, spots);
    if (merit(found) > first_choice_advantage * merit(best)) best = std::move(found);
  }
  return best;
}

/// The header's geometry, then the ways in which headers mislead: an axis that is reversed or vertical, and a
/// beam centre that is measured from another corner or has its coordinates swapped.
std::vector<Sweep> readings_of(const Sweep& header) {
  constexpr double within_reach_mm = 2;  // of the search for the origin
  const Detector& detector = header.detector;
  const Vector2 size(detector.size_px[0], detector.size_px[1]);
  std::vector<Vector2> beams{detector.beam_px()};
  for (const Vector2& beam : {detector.beam_px(), Vector2(detector.beam_px().reverse())})
    for (const Vector2& other : {beam, Vector2(beam.x(), size.y() - beam.y()),
                                 Vector2(size.x() - beam.x(), beam.y()), Vector2(size - beam)})
      if (!detector.counts_photons && std::ranges::none_of(beams, [&](const Vector2& tried) {
            return (tried - other).norm() * detector.panels.front().fast.norm() < within_reach_mm;
          }))
        beams.push_back(other);

  const Vector3 across = Vector3::UnitZ().cross(header.axis).normalized();
  std::vector<Sweep> readings;
  for (const Vector2& beam : beams)
    for (const Vector3& axis : std::array<Vector3, 4>{header.axis, -header.axis, across, -across}) {
      readings.push_back(header);
      readings.back().axis = axis;
      if (&beam != beams.data()) readings.back().detector.set_beam_px(beam);
    }
  return readings;
}

std::optional<Indexing> find_main_lattice(std::span<const Spot> spots, const Sweep& header) {
  // A thin wedge indexes about any axis, and only errors in angle far below its width show that one is right.
  const auto [first, last] = std::ranges::minmax(spots, {}, [](const Spot& spot) { return spot.centre.z(); });
  const double small_error = (last.centre.z() - first.centre.z() + 1) / 14;
  constexpr double convincing_fraction = 0.5;
  std::optional<Indexing> best;
  int tried = 0;
  for (const Sweep& reading : readings_of(header)) {
    std::optional<Indexing> found = search(spots, reading, false);
    // Among the spots of several crystals the search may settle on a minor one, or on a blend of two.
    if (found && found->indexed_fraction() < convincing_fraction)
      if (const std::optional<Indexing> rest = search(found->unindexed, found->lattice.sweep, true))
        if (std::optional<Indexing> other = fit_lattice(spots, rest->lattice); merit(other) > merit(found))
          found = std::move(other);
    if (merit(found) > first_choice_advantage * merit(best)) best = std::move(found);
    const bool axes_are_done = ++tried % 4 == 0 || (best && best->typical_error.z() < small_error);
    if (axes_are_done && best && best->indexed_fraction() > convincing_fraction) break;
  }
  return best;
}

std::vector<Indexing> with_extra_lattices(std::optional<Indexing> best) {
  if (!best) return {};
  std::vector<Indexing> lattices{std::move(*best)};
  constexpr std::size_t most_lattices = 3;
  const std::size_t worth_a_search =
      std::max(2 * fewest_spots, (lattices[0].indexed.size() + lattices[0].unindexed.size()) / 15);
  while (lattices.size() < most_lattices && lattices.back().unindexed.size() > worth_a_search) {
    const Sweep& refined = lattices.front().lattice.sweep;
    std::optional<Indexing> extra = search(lattices.back().unindexed, refined, true);
    if (!extra || extra->indexed.size() < worth_a_search ||
        extra->typical_error.head<2>().norm() > 3 * lattices.front().typical_error.head<2>().norm())
      break;
    lattices.push_back(std::move(*extra));
  }
  return lattices;
}

}  // namespace

std::optional<Indexing> fit_lattice(std::span<const Spot> spots, const Lattice& start) {
  return fit_outwards(by_resolution(spots, start.sweep), start);
}

std::vector<std::optional<Indexing>> index_together(std::span<const SweepSpots> sweeps) {
  std::vector<Vector3> points;
  for (const auto& [sweep, spots] : sweeps)
    for (const Vector3& point : points_of(spots, *sweep))
      points.emplace_back(sweep->mount.transpose() * point);
  std::ranges::stable_sort(points, {}, &Vector3::squaredNorm);
  const std::vector<ShiftedBasis> bases = find_bases(points, *sweeps.front().sweep);
  std::vector<std::optional<Indexing>> fits(sweeps.size());
  for (std::size_t i = 0; !bases.empty() && i < sweeps.size(); ++i)
    fits[i] = fit_lattice(sweeps[i].spots,
                          {*sweeps[i].sweep, sweeps[i].sweep->mount * bases.front().reciprocal_basis});
  return fits;
}

std::vector<Indexing> find_lattices(std::span<const Spot> spots, const Sweep& sweep) {
  return with_extra_lattices(spots.empty() ? std::nullopt : find_main_lattice(spots, sweep));
}

std::vector<Indexing> settle_origin(std::span<const Spot> spots, const Sweep& header,
                                    const Lattice& earlier) {
  const std::vector<Spot> sorted = by_resolution(spots, earlier.sweep);
  std::optional<Indexing> best = fit_best_origin(sorted, header, recentred(header, earlier.sweep),
                                                 {earlier.reciprocal_basis, Vector3::Zero()});
  if (best) best = with_true_cell(*best, sorted);
  return with_extra_lattices(std::move(best));
}

}  // namespace harker
