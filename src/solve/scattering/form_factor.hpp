#pragma once

#include <gemmi/elem.hpp>

#include "solve/scattering/cloud.hpp"

namespace harker {

/// The fewest Gaussians that follow International Tables (1992) to 0.1% out to `d_min`: two or three for most
/// data, where the tables have five.
FormFactor normal_form_factor(gemmi::El element, double d_min);

/// f'' (Cromer & Liberman 1970, J. Chem. Phys. 53, 1891), which does not depend on the resolution.
FormFactor anomalous_form_factor(gemmi::El element, double wavelength);

}  // namespace harker
