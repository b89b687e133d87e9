#pragma once

#include <gemmi/symmetry.hpp>
#include <gemmi/unitcell.hpp>
#include <span>
#include <vector>

#include "solve/scattering/scatterer.hpp"

namespace harker {

struct TrueIntensity {
  gemmi::Miller hkl{};
  double intensity = 0;
};

/// Every reflection of the whole sphere out to `d_min`, with bulk solvent and anomalous scattering.
std::vector<TrueIntensity> true_intensities(std::span<const Scatterer> atoms, const gemmi::UnitCell& cell,
                                            const gemmi::SpaceGroup& group, double d_min, double wavelength);

}  // namespace harker
