#pragma once

#include <optional>
#include <span>
#include <vector>

#include "reduce/geometry/geometry_filter.hpp"

namespace harker {

/// A lattice, refined, with the spots that it explains.
struct Indexing {
  Lattice lattice;  ///< on the Niggli cell
  std::vector<IndexedSpot> indexed;
  std::vector<Spot> unindexed;
  Vector3 typical_error;    ///< fast pixels, slow pixels, frames
  double misalignment = 0;  ///< see GeometryFilter::misalignment

  /// Other choices of origin, each with all indices shifted, that these spots cannot rule out.
  int rival_origins = 0;

  [[nodiscard]] double indexed_fraction() const {
    return static_cast<double>(indexed.size()) / static_cast<double>(indexed.size() + unindexed.size());
  }
};

/// Lattices that explain the spots, the main one first; empty if none does. No cell is assumed, and the
/// sweep's beam centre and the direction of its axis are hypotheses.
std::vector<Indexing> find_lattices(std::span<const Spot> spots, const Sweep& sweep);

/// The same, given spots from more frames than left `earlier` with rival origins.
std::vector<Indexing> settle_origin(std::span<const Spot> spots, const Sweep& header, const Lattice& earlier);

struct SweepSpots {
  const Sweep* sweep = nullptr;
  std::span<const Spot> spots;
};

/// One lattice for several sweeps from one mounting, which may each have too few spots to index alone.
/// Returns its fit to each.
std::vector<std::optional<Indexing>> index_together(std::span<const SweepSpots> sweeps);

/// Refines a lattice that is nearly right against spots; nothing if it does not explain them.
std::optional<Indexing> fit_lattice(std::span<const Spot> spots, const Lattice& start);

}  // namespace harker
