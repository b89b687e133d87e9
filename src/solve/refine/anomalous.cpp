#include "solve/refine/anomalous.hpp"

#include <fmt/format.h>

#include "base/units.hpp"
#include "solve/refine/sites.hpp"

namespace harker {
namespace {

/// Further out, the differences add more noise than signal.
constexpr double map_d_min = 2.5;
/// In sigma. Noise seldom reaches the first anywhere in a map, and never the second.
constexpr double least_peak = 4.5;
constexpr double sure_peak = 7;
constexpr double clearly_negative_z = -4;

/// The map at the atoms from phosphorus on, in standard deviations; NaN if there are none.
double z_at_heavier_atoms(const DensityMap& map, std::span<const Scatterer> atoms) {
  constexpr int lightest = 15;
  double sum = 0;
  double variance = 0;
  for (const Scatterer& atom : atoms) {
    const int number = gemmi::Element(atom.element).atomic_number();
    if (number < lightest || atom.occupancy <= 0) continue;
    const double weight = atom.occupancy * square(number);
    sum += weight * map.at(atom.position);
    variance += square(weight * map.rms);
  }
  return variance > 0 ? sum / std::sqrt(variance) : NAN;
}

/// The depth of the deepest hole in sigma, if it is sure and far deeper than any peak is high; else 0. This
/// shows a wrong sign at atoms that the model lacks.
double lone_hole(const DensityMap& map) {
  float lowest = 0;
  float highest = 0;
  const auto [nu, nv, nw] = map.grid.size();
  for (int row = 0; row < nv * nw; ++row) {
    const auto [low, high] = std::ranges::minmax(std::span(map.grid.row(row % nv, row / nv), nu));
    lowest = std::min(lowest, low);
    highest = std::max(highest, high);
  }
  return -lowest > std::max(sure_peak * map.rms, 1.5 * highest) ? -lowest / map.rms : 0;
}

}  // namespace

void add_anomalous_map(Refinement& result) {
  result.anomalous = anomalous_coefficients(result.maps, result.data);
  if (result.anomalous.empty()) return;
  const DensityMap map =
      synthesise(result.data.cell, *result.data.group, result.maps.indices, result.anomalous, map_d_min);
  if (!(map.rms > 0)) return;
  const std::vector<gemmi::const_CRA> sites = free_sites(result.model);
  std::vector<Scatterer> atoms(sites.size());
  std::ranges::transform(sites, atoms.begin(), [](const auto& site) { return scatterer_of(*site.atom); });
  for (const PeakBesideModel& found : peaks_above(least_peak, map, atoms, *result.data.group))
    result.anomalous_peaks.push_back({found.peak, atom_name(sites[found.nearest_atom]), found.distance});

  result.anomalous_z = z_at_heavier_atoms(map, atoms);
  const double hole = lone_hole(map);
  const std::string evidence =
      result.anomalous_z < clearly_negative_z
          ? fmt::format("is negative at the model's heavier atoms (Z = {:.1f})", result.anomalous_z)
      : hole > 0 ? fmt::format("has a hole of {:.1f} sigma and no such peak", hole)
                 : "";
  if (!evidence.empty())
    result.findings.push_back({"anomalous_sign", "The anomalous map " + evidence +
                                                     ", so I(+) and I(-) are swapped. Check the columns, or "
                                                     "the detector geometry."});
}

}  // namespace harker
