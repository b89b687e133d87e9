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
  if (lattices.empty()) return false;
  std::size_t explained = 0;
  for (const Indexing& lattice : lattices) explained += lattice.indexed.size();
  const std::size_t main = lattices.front().indexed.size();
  return main >= 1500 || (main >= 150 && 2 * explained >= spot_count);
}

}  // namespace

Bootstrap bootstrap(const FrameReader& reader, const Sweep& sweep) {
  // Enough rotation to see the lattice in depth, and enough frames to tell a hot pixel from a spot.
  const int first_run = static_cast<int>(std::clamp(radians(4) / sweep.step, 6.0, 100.0));
  // Spots of a far wider wedge only slow the search, so a sweep that starts badly is surveyed afresh further
  // on.
  const int longest_run = 8 * first_run;
  Bootstrap best;
  Survey survey;
  while (survey.frames.end < sweep.frame_count()) {
    if (survey.frames.size() >= longest_run) {
      if (!best.lattices.empty()) break;
      survey = {.frames = {survey.frames.end, survey.frames.end}};
    }
    const int end = survey.frames.end + std::max(first_run, survey.frames.size());
    extend_survey(survey, std::min(end, sweep.frame_count()), reader, sweep);
    const std::vector<Spot> spots = without_powder_rings(find_spots(survey, sweep), sweep);
    std::vector<Indexing> lattices = find_lattices(spots, sweep);
    if (lattices.empty() && !best.lattices.empty()) continue;
    best = {survey.frames, lattices.empty() ? std::max(best.spot_count, spots.size()) : spots.size(),
            std::move(lattices)};
    if (is_sure(best.lattices, best.spot_count)) break;
  }
  if (best.lattices.empty()) return best;
  const Sweep& refined = best.lattices.front().lattice.sweep;
  best.hot_pixels = find_hot_pixels(survey, refined);
  best.shadows = find_shadows(survey, refined);
  return best;
}

}  // namespace harker
