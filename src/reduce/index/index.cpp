#include "reduce/index/index.hpp"

#include <algorithm>

#include "reduce/index/origin.hpp"

namespace harker {
namespace {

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

  std::vector<Sweep> readings;
  for (const Vector2& beam : beams)
    for (const Vector3& axis : possible_axes(header)) {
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
