#include "reduce/index/index.hpp"

#include <algorithm>
#include <utility>

#include "base/units.hpp"
#include "compute/parallel.hpp"
#include "reduce/index/basis.hpp"

namespace harker {
namespace {

constexpr std::size_t fewest_spots = 25;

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

/// Spots that fall near lattice points by chance miss their predictions by a good part of the spot spacing.
bool is_better_than_chance(const Indexing& indexing) {
  const Sweep& sweep = indexing.lattice.sweep;
  const double spacing_px = std::cbrt(indexing.lattice.reciprocal_basis.determinant()) * sweep.wavelength *
                            sweep.detector.distance_mm() / sweep.detector.panels.front().fast.norm();
  return indexing.indexed.size() >= fewest_spots &&
         indexing.typical_error.head<2>().norm() < 0.12 * spacing_px;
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
  constexpr int reach = 4;
  constexpr std::size_t most_origins = 12;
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

/// Indices that are all off by one can fit nearly as well as the right ones, but only by tilting the detector
/// and the axis. The origin nearest the header's stays unless another is clearly better.
std::optional<Indexing> fit_best_origin(std::span<const Spot> spots, const std::vector<Lattice>& origins) {
  const std::vector<Spot> some = thinned(spots, 400);
  std::vector<double> merits(origins.size());
  parallel_for(origins.size(), [&](std::size_t i) {
    const std::optional<Indexing> fit = fit_outwards(some, origins[i]);
    if (!fit) return;
    const double error = std::cbrt((fit->typical_error.array() + 0.05).prod());
    merits[i] = fit->indexed_fraction() / error / (1 + fit->misalignment / 40) * (i == 0 ? 1.15 : 1);
  });
  return fit_outwards(spots, origins[std::ranges::max_element(merits) - merits.begin()]);
}

/// Corrects a cell that is a multiple or a fraction of the true one.
Indexing with_true_cell(Indexing indexing, std::span<const Spot> spots) {
  for (int attempt = 0; attempt < 4; ++attempt) {
    const auto& [sweep, basis] = indexing.lattice;
    std::vector<Vector3> indexed;
    indexed.reserve(indexing.indexed.size());
    for (const IndexedSpot& each : indexing.indexed) indexed.emplace_back(basis * each.key.index());
    std::optional<Matrix3> other = without_empty_classes(basis, indexed);
    if (!other) other = with_fractional_indices(basis, points_of(indexing.unindexed, sweep), indexed.size());
    if (!other && !reduced(basis).isApprox(basis, 1e-6) && attempt == 0) other = reduced(basis);
    std::optional<Indexing> refit = other ? fit_outwards(spots, {sweep, *other}) : std::nullopt;
    if (!refit) break;
    indexing = std::move(*refit);
  }
  return indexing;
}

/// `spots` are in order of resolution.
std::optional<Indexing> search(std::span<const Spot> spots, const Sweep& sweep, bool beam_is_known) {
  if (spots.size() < fewest_spots) return {};
  // Beyond some thirty orders a period is too sharp for the grid of directions to find.
  constexpr double orders = 30;
  constexpr std::size_t fewest_points = 350;
  constexpr std::size_t most_points = 800;
  std::vector<Vector3> points = points_of(spots, sweep);
  const double spacing =
      neighbour_distance(std::span(points).first(std::min(points.size(), 4 * most_points)));
  const auto within = static_cast<std::size_t>(
      std::ranges::count_if(points, [&](const Vector3& p) { return p.norm() < orders * spacing; }));
  points = thinned<Vector3>(std::span(points).first(std::min(points.size(), std::max(within, fewest_points))),
                            most_points);

  const std::optional<ShiftedBasis> basis = choose_basis(find_lattice_vectors(points, spacing), points);
  if (!basis) return {};
  double middle_frame = 0;
  for (const Spot& spot : spots) middle_frame += spot.centre.z() / static_cast<double>(spots.size());
  const std::optional<Indexing> indexing =
      beam_is_known ? fit_outwards(spots, {sweep, basis->reciprocal_basis})
                    : fit_best_origin(spots, possible_origins(*basis, sweep, middle_frame));
  if (!indexing) return {};
  return with_true_cell(*indexing, spots);
}

}  // namespace

std::optional<Indexing> fit_lattice(std::span<const Spot> spots, const Lattice& start) {
  return fit_outwards(by_resolution(spots, start.sweep), start);
}

std::vector<Indexing> find_lattices(std::span<const Spot> spots, const Sweep& sweep) {
  constexpr double convincing_fraction = 0.6;
  const std::vector<Spot> sorted = by_resolution(spots, sweep);
  const Vector3 across = Vector3::UnitZ().cross(sweep.axis).normalized();
  std::optional<Indexing> best;
  for (const Vector3& axis : std::array<Vector3, 4>{sweep.axis, -sweep.axis, across, -across}) {
    Sweep trial = sweep;
    trial.axis = axis;
    std::optional<Indexing> found = search(sorted, trial, false);
    // The header's axis stays unless another explains clearly more.
    if (found && (!best || found->indexed_fraction() > 1.2 * best->indexed_fraction()))
      best = std::move(found);
    if (best && best->indexed_fraction() > convincing_fraction) break;
  }
  if (!best) return {};

  std::vector<Indexing> lattices{std::move(*best)};
  constexpr std::size_t most_lattices = 3;
  const std::size_t worth_a_search = std::max(2 * fewest_spots, spots.size() / 15);
  while (lattices.size() < most_lattices && lattices.back().unindexed.size() > worth_a_search) {
    const Sweep& refined = lattices.front().lattice.sweep;
    std::optional<Indexing> extra = search(by_resolution(lattices.back().unindexed, refined), refined, true);
    if (!extra || extra->indexed.size() < worth_a_search) break;
    lattices.push_back(std::move(*extra));
  }
  return lattices;
}

}  // namespace harker
