#pragma once

#include <vector>

#include "solve/maps/density_map.hpp"

namespace harker {

struct Peak {
  gemmi::Position position;  ///< between the grid's points
  double height = 0;
};

/// Connected points of a map that all lie above a level.
struct Region {
  gemmi::Position centre;  ///< weighted by the density
  double volume = 0;
  double electrons = 0;
  std::vector<Peak> peaks;
  std::vector<std::size_t> points;  ///< by their point_index
};

/// Every region of the cell, symmetry copies included. One that crosses a face of the cell stays in one
/// piece.
std::vector<Region> regions_above(const DensityMap& map, double level);

}  // namespace harker
