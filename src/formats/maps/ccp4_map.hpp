#pragma once

#include <gemmi/symmetry.hpp>
#include <gemmi/unitcell.hpp>
#include <string>

#include "compute/fft.hpp"

namespace harker {

/// The content of a CCP4 map file that covers `box`, which may reach beyond the cell. `cell_rms` is written
/// as the r.m.s. deviation, so that a contour level in sigma means the same as for a map of the whole cell.
std::string ccp4_map(const FourierGrid& grid, double cell_rms, const gemmi::UnitCell& cell,
                     const gemmi::SpaceGroup& group, const gemmi::Box<gemmi::Fractional>& box);

}  // namespace harker
