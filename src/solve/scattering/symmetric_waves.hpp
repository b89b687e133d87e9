#pragma once

#include <gemmi/symmetry.hpp>
#include <gemmi/unitcell.hpp>

#include "solve/scattering/wave_list.hpp"

namespace harker {

/// A size for fast transforms whose planes of points are at most `spacing` apart. With a `group`, its
/// operations map the grid onto itself.
GridSize grid_size(const gemmi::UnitCell& cell, double spacing, const gemmi::SpaceGroup* group = nullptr);

WaveList symmetric_waves(const gemmi::SpaceGroup& group, std::vector<gemmi::Miller> indices);

}  // namespace harker
