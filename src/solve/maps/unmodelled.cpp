#include "solve/maps/unmodelled.hpp"

#include <algorithm>

#include "solve/restraints/neighbours.hpp"

namespace harker {
namespace {

constexpr double contour_sigma = 2.3;
/// The least volume of a blob, in A^3: more than two waters.
constexpr double least_blob_volume = 14;
/// How far from the model a peak, and the centre of a blob, may lie.
constexpr double peak_reach = 4;
constexpr double blob_reach = 15;

/// The nearest atom, if its image is no more than a lattice translation. Of the symmetry copies of a point,
/// that holds for exactly one.
std::optional<Neighbour> nearest_if_unturned(const NeighbourGrid& grid, const gemmi::Position& point) {
  // A point on a symmetry element is equally near to several images.
  constexpr float tie = 0.01F;
  const std::vector<Neighbour> near = grid.near(point);
  const auto nearest = std::ranges::min_element(
      near, {}, [](const Neighbour& n) { return n.distance + (n.image.rotation == 0 ? 0 : tie); });
  if (nearest == near.end() || nearest->image.rotation != 0) return std::nullopt;
  return *nearest;
}

}  // namespace

Unmodelled find_unmodelled(const MapCoefficients& maps, std::span<const Scatterer> atoms,
                           const Amplitudes& data) {
  const DensityMap map = synthesise(data.cell, *data.group, maps.indices, maps.difference);
  const NeighbourGrid close(atoms, data.cell, *data.group, peak_reach);
  std::optional<NeighbourGrid> far;
  Unmodelled found;
  for (const Region& region : regions_above(map, contour_sigma * map.rms)) {
    if (region.volume < least_blob_volume) {
      for (const Peak& peak : region.peaks)
        if (const auto atom = nearest_if_unturned(close, peak.position))
          found.peaks.push_back({peak.position - in_double(atom->image.shift), peak.height / map.rms});
      continue;
    }
    if (!far) far.emplace(atoms, data.cell, *data.group, blob_reach);
    // With the model's phases, what is missing appears at half its height (Luzzati 1953, Acta Cryst. 6, 142).
    if (const auto atom = nearest_if_unturned(*far, region.centre))
      found.blobs.push_back(
          {region.centre - in_double(atom->image.shift), region.volume, 2 * region.electrons, atom->atom});
  }
  std::ranges::stable_sort(found.blobs, std::greater{}, &Blob::electrons);
  std::ranges::stable_sort(found.peaks, std::greater{}, &Peak::height);
  return found;
}

}  // namespace harker
