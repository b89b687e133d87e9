#include "reduce/index/index.hpp"

#include <algorithm>

#include "reduce/index/origin.hpp"

namespace harker {
namespace {

/// A lattice that explains this share of the spots ends the search.
constexpr double convincing_fraction = 0.5;

/// Corrects a cell that is a multiple or a fraction of the true one. A given cell is never made smaller,
/// since the reflections that call for it may be too weak to show as spots.
Indexing with_true_cell(Indexing indexing, std::span<const Spot> spots, const GivenCell& given) {
  for (int attempt = 0; attempt < 4 && indexing.rival_origins == 0; ++attempt) {
    const auto& [sweep, basis] = indexing.lattice;
    std::optional<Matrix3> other =
        given.matches(basis) ? std::nullopt : without_empty_classes(basis, indexing.indexed_points());
    if (!other)
      other = with_fractional_indices(basis, points_of(indexing.unindexed, sweep), indexing.indexed.size());
    if (!other && !reduced(basis).isApprox(basis, 1e-6) && attempt == 0) other = reduced(basis);
    std::optional<Indexing> refit = other ? fit_outwards(spots, {sweep, *other}) : std::nullopt;
    if (first_choice_advantage * merit(refit) < merit(indexing)) break;
    indexing = std::move(*refit);
  }
  return indexing;
}

/// `points` are in order of length.
std::vector<ShiftedBasis> find_bases(std::span<const Vector3> points, const Sweep& sweep,
                                     const GivenCell& given) {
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
  const std::vector<LatticeVector> vectors = find_lattice_vectors(some, spacing, given.edges());
  if (!given) return choose_bases(vectors, some);
  const std::optional<ShiftedBasis> oriented = given.orient(vectors, some);
  return oriented ? std::vector{*oriented} : std::vector<ShiftedBasis>();
}

std::optional<Indexing> search(std::span<const Spot> unsorted, const Sweep& sweep, bool beam_is_known,
                               const GivenCell& given) {
  const std::vector<Spot> spots = by_resolution(unsorted, sweep);

  std::optional<Indexing> best;
  for (const ShiftedBasis& basis : find_bases(points_of(spots, sweep), sweep, given)) {
    if (best && best->indexed_fraction() > 0.8) break;
    std::optional<Indexing> found = beam_is_known ? fit_outwards(spots, {sweep, basis.reciprocal_basis})
                                                  : fit_best_origin(spots, sweep, sweep, basis);
    if (found) found = with_true_cell(*found, spots, given);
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

std::optional<Indexing> find_main_lattice(std::span<const Spot> spots, const Sweep& header,
                                          const GivenCell& given) {
  // A thin wedge indexes about any axis, and only errors in angle far below its width show that one is right.
  const auto [first, last] = std::ranges::minmax(spots, {}, [](const Spot& spot) { return spot.centre.z(); });
  const double small_error = (last.centre.z() - first.centre.z() + 1) / 14;

  std::optional<Indexing> best;
  int tried = 0;
  for (const Sweep& reading : readings_of(header)) {
    std::optional<Indexing> found = search(spots, reading, false, given);
    // Among the spots of several crystals the search may settle on a minor one, or on a blend of two.
    if (found && found->indexed_fraction() < convincing_fraction)
      if (const std::optional<Indexing> rest = search(found->unindexed, found->lattice.sweep, true, given))
        if (std::optional<Indexing> other = fit_lattice(spots, rest->lattice); merit(other) > merit(found))
          found = std::move(other);
    if (merit(found) > first_choice_advantage * merit(best)) best = std::move(found);
    const bool axes_are_done = ++tried % 4 == 0 || (best && best->typical_error.z() < small_error);
    if (axes_are_done && best && best->indexed_fraction() > convincing_fraction) break;
  }
  return best;
}

/// Stray pieces of the main lattice's spots, and those that it fits badly, index too, on nearly that lattice.
bool is_another_crystal(const Indexing& extra, const Indexing& main) {
  constexpr double least_change = 0.03;  // about two degrees
  const Eigen::Array33d change = main.lattice.reciprocal_basis.inverse() * extra.lattice.reciprocal_basis;
  return (change - change.rint()).abs().maxCoeff() > least_change;
}

/// A lattice of any cell must explain many spots. Far fewer show one that has the main one's cell.
std::optional<Indexing> find_extra_lattice(std::span<const Spot> spots, const Indexing& main) {
  const std::size_t total = main.indexed.size() + main.unindexed.size();
  const auto explaining = [&](std::size_t fewest, const GivenCell& given) -> std::optional<Indexing> {
    if (spots.size() <= fewest) return {};
    std::optional<Indexing> extra = search(spots, main.lattice.sweep, true, given);
    if (!extra || extra->indexed.size() < fewest ||
        extra->typical_error.head<2>().norm() > 3 * main.typical_error.head<2>().norm())
      return {};
    return extra;
  };
  if (std::optional<Indexing> any = explaining(std::max(2 * fewest_spots, total / 15), {})) return any;
  std::optional<Indexing> alike =
      explaining(std::max(fewest_spots, total / 60), {cell_of(main.lattice.reciprocal_basis), "P"});
  return alike && is_another_crystal(*alike, main) ? alike : std::nullopt;
}

std::vector<Indexing> with_extra_lattices(std::optional<Indexing> best) {
  constexpr std::size_t most_lattices = 3;
  std::vector<Indexing> lattices;
  while (best) {
    lattices.push_back(std::move(*best));
    best = lattices.size() < most_lattices ? find_extra_lattice(lattices.back().unindexed, lattices.front())
                                           : std::nullopt;
  }
  return lattices;
}

}  // namespace

std::vector<std::optional<Indexing>> index_together(std::span<const SweepSpots> sweeps,
                                                    const GivenCell& given) {
  std::vector<Vector3> points;
  for (const auto& [sweep, spots] : sweeps)
    for (const Vector3& point : points_of(spots, *sweep))
      points.emplace_back(sweep->mount.transpose() * point);
  std::ranges::stable_sort(points, {}, &Vector3::squaredNorm);
  std::vector<ShiftedBasis> bases = find_bases(points, *sweeps.front().sweep, given);
  if (bases.empty() && given) bases = find_bases(points, *sweeps.front().sweep, {});
  std::vector<std::optional<Indexing>> fits(sweeps.size());
  for (std::size_t i = 0; !bases.empty() && i < sweeps.size(); ++i)
    fits[i] = fit_lattice(sweeps[i].spots,
                          {*sweeps[i].sweep, sweeps[i].sweep->mount * bases.front().reciprocal_basis});
  return fits;
}

std::vector<Indexing> find_lattices(std::span<const Spot> spots, const Sweep& sweep, const GivenCell& given) {
  constexpr double given_cell_advantage = 2;
  if (spots.empty()) return {};
  std::optional<Indexing> best = find_main_lattice(spots, sweep, given);
  if (given && !(best && best->indexed_fraction() > nearly_as_many)) {
    std::optional<Indexing> any = find_main_lattice(spots, sweep, {});
    const bool is_given = any && given.matches(any->lattice.reciprocal_basis);
    if (merit(any) > (is_given ? 1 : given_cell_advantage) * merit(best)) best = std::move(any);
  }
  return with_extra_lattices(std::move(best));
}

std::vector<Indexing> settle_origin(std::span<const Spot> spots, const Sweep& header, const Lattice& earlier,
                                    const GivenCell& given) {
  const std::vector<Spot> sorted = by_resolution(spots, earlier.sweep);
  std::optional<Indexing> best = fit_best_origin(sorted, header, recentred(header, earlier.sweep),
                                                 {earlier.reciprocal_basis, Vector3::Zero()});
  if (best) best = with_true_cell(*best, sorted, given);
  return with_extra_lattices(std::move(best));
}

}  // namespace harker
