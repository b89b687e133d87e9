#pragma once

#include <optional>
#include <span>
#include <vector>

#include "reduce/geometry/geometry_filter.hpp"

namespace harker {

inline constexpr std::size_t fewest_spots = 20;

/// Spots that are closer than this run into each other.
inline constexpr double resolvable_px = 3.5;
/// What the header says, or the smaller cell, stands unless something else has this many times its merit.
inline constexpr double first_choice_advantage = 1.15;

/// A lattice, refined, with the spots that it explains.
struct Indexing {
  Lattice lattice;  ///< on the Niggli cell
  std::vector<IndexedSpot> indexed;
  std::vector<Spot> unindexed;
  Vector3 typical_error;    ///< fast pixels, slow pixels, frames
  double misalignment = 0;  ///< see GeometryFilter::misalignment

  /// Other choices of origin, each with all indices shifted, that these spots cannot rule out.
  int rival_origins = 0;

  /// The lattice points of the indexed spots.
  [[nodiscard]] std::vector<Vector3> indexed_points() const;
  [[nodiscard]] double indexed_fraction() const {
    return static_cast<double>(indexed.size()) / static_cast<double>(indexed.size() + unindexed.size());
  }
};

/// Grows with the share of the spots that a lattice explains, and with how closely and naturally it does so.
double merit(const std::optional<Indexing>& fit);

/// Refines a lattice that is nearly right against spots; nothing if it does not explain them.
std::optional<Indexing> fit_lattice(std::span<const Spot> spots, const Lattice& start);

/// The same for spots that are already by_resolution. It works outwards from the centre, where a rough
/// lattice still gives the right indices.
std::optional<Indexing> fit_outwards(std::span<const Spot> spots, const Lattice& start);

/// The spots in order of scattering angle, so that any front part of them is a low-resolution set.
std::vector<Spot> by_resolution(std::span<const Spot> spots, const Sweep& sweep);

/// In reciprocal space, at spindle angle zero.
std::vector<Vector3> points_of(std::span<const Spot> spots, const Sweep& sweep);

/// A pixel's width in reciprocal space, near the beam.
double reciprocal_pixel(const Sweep& sweep);

/// At most `most`, evenly spaced.
template <typename T>
std::vector<T> thinned(std::span<const T> all, std::size_t most) {
  std::vector<T> some(std::min(most, all.size()));
  for (std::size_t i = 0; i < some.size(); ++i) some[i] = all[i * all.size() / some.size()];
  return some;
}

}  // namespace harker
