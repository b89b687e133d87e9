#include "reduce/index/bootstrap.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "reduce/spots/shadow.hpp"
#include "reduce/spots/survey.hpp"

namespace harker {
namespace {

/// Grainy powder rings put many more spots in a thin shell than its neighbours hold; those shells are left
/// out.
std::vector<Spot> without_powder_rings(std::vector<Spot> spots, const Sweep& sweep) {
  constexpr double shell_width = 0.002;  // 1/A
  constexpr int neighbours = 10;
  const Diffractometer diffractometer(sweep);
  const auto shell_of = [&](const Spot& spot) {
    return static_cast<int>((diffractometer.ray_to(spot.centre.head<2>()) - diffractometer.beam()).norm() /
                            shell_width);
  };
  std::vector<int> counts(static_cast<std::size_t>(2 / sweep.wavelength / shell_width) + 1);
  for (const Spot& spot : spots) ++counts[shell_of(spot)];
  std::vector<bool> is_ring(counts.size());
  for (int shell = neighbours; shell + neighbours < std::ssize(counts); ++shell) {
    std::vector<int> around(&counts[shell - neighbours], &counts[shell + neighbours]);
    std::ranges::nth_element(around, around.begin() + neighbours);
    is_ring[shell] = counts[shell] > 3 * around[neighbours] + 25;
  }
  std::erase_if(spots, [&](const Spot& spot) { return is_ring[shell_of(spot)]; });
  return spots;
}

bool is_sure(const std::vector<Indexing>& lattices, std::size_t spot_count) {
  if (lattices.empty() || lattices.front().rival_origins > 0) return false;
  std::size_t explained = 0;
  for (const Indexing& lattice : lattices) explained += lattice.indexed.size();
  const std::size_t main = lattices.front().indexed.size();
  return main >= 1500 || (main >= 150 && 2 * explained >= spot_count);
}

/// `spots_on` is called with spans that grow at their end, or that start where the last one ended.
Bootstrap index_leading_run(const Sweep& sweep, const std::function<std::vector<Spot>(FrameSpan)>& spots_on) {
  // Enough rotation to see the lattice in depth, and enough frames to tell a hot pixel from a spot.
  const int first_run = static_cast<int>(std::clamp(radians(4) / sweep.step, 6.0, 100.0));
  // Spots of a far wider wedge only slow the search, so a sweep that starts badly is surveyed afresh further
  // on.
  const int longest_run = 8 * first_run;
  Bootstrap best;
  for (FrameSpan run; run.end < sweep.frame_count() && !is_sure(best.lattices, best.spots.size());) {
    if (run.size() >= longest_run) {
      if (!best.lattices.empty()) break;
      run.begin = run.end;
    }
    run.end = std::min(run.end + std::max(first_run, run.size()), sweep.frame_count());
    std::vector<Spot> spots = without_powder_rings(spots_on(run), sweep);
    std::vector<Indexing> lattices;
    if (!best.lattices.empty() && best.lattices.front().rival_origins > 0)
      lattices = settle_origin(spots, sweep, best.lattices.front().lattice);
    if (lattices.empty()) lattices = find_lattices(spots, sweep);
    if (!lattices.empty() || (best.lattices.empty() && spots.size() >= best.spots.size()))
      best = {run, std::move(spots), std::move(lattices)};
  }
  return best;
}

}  // namespace

Bootstrap bootstrap(const FrameReader& reader, const Sweep& sweep) {
  Survey survey;
  Bootstrap found = index_leading_run(sweep, [&](FrameSpan run) {
    if (run.begin != survey.frames.begin) survey = {.frames = {run.begin, run.begin}};
    extend_survey(survey, run.end, reader, sweep);
    return find_spots(survey, sweep);
  });
  const Sweep& refined = found.lattices.empty() ? sweep : found.lattices.front().lattice.sweep;
  found.hot_pixels = find_hot_pixels(survey, refined);
  found.shadows = find_shadows(survey, refined);
  found.rings = PowderRings(survey, refined);
  return found;
}

Bootstrap bootstrap(std::span<const Spot> spots, const Sweep& sweep) {
  Bootstrap found = index_leading_run(sweep, [&](FrameSpan run) {
    std::vector<Spot> within;
    std::ranges::copy_if(spots, std::back_inserter(within), [&](const Spot& spot) {
      return spot.centre.z() >= run.begin && spot.centre.z() < run.end;
    });
    return within;
  });
  if (found.lattices.empty()) return found;
  std::optional<Indexing> whole = fit_lattice(spots, found.lattices.front().lattice);
  if (!whole) return found;
  return {{0, sweep.frame_count()}, {spots.begin(), spots.end()}, {std::move(*whole)}};
}

}  // namespace harker
