#pragma once

#include <string>

namespace harker {

/// Photoabsorption of a sensor of silicon, CdTe or GaAs, as a header names it; anything else is taken as
/// silicon.
double attenuation_per_mm(const std::string& material, double wavelength);

}  // namespace harker
