#pragma once

#include <optional>
#include <span>
#include <vector>

#include "reduce/index/given_cell.hpp"
#include "reduce/index/lattice_fit.hpp"

namespace harker {

/// Lattices that explain the spots, the main one first; empty if none does. The given cell, the
/// sweep's beam centre and the direction of its axis are hypotheses.
std::vector<Indexing> find_lattices(std::span<const Spot> spots, const Sweep& sweep,
                                    const GivenCell& given = {});

/// The same, given spots from more frames than left `earlier` with rival origins.
std::vector<Indexing> settle_origin(std::span<const Spot> spots, const Sweep& header, const Lattice& earlier,
                                    const GivenCell& given);

struct SweepSpots {
  const Sweep* sweep = nullptr;
  std::span<const Spot> spots;
};

/// One lattice for several sweeps from one mounting, which may each have too few spots to index alone.
/// Returns its fit to each.
std::vector<std::optional<Indexing>> index_together(std::span<const SweepSpots> sweeps,
                                                    const GivenCell& given);

}  // namespace harker
