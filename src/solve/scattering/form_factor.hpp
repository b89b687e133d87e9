#pragma once

#include <gemmi/elem.hpp>

#include "solve/scattering/gaussian_kernels.hpp"

namespace harker {

/// f = sum of a exp(-b / (4 d^2)).
struct FormFactor {
  int terms = 0;
  std::array<float, max_gaussians> a{};
  std::array<float, max_gaussians> b{};

  [[nodiscard]] double at(double inverse_d2) const;
};

/// The fewest Gaussians that follow International Tables (1992) to 0.1% out to `d_min`: two or three for most
/// data, where the tables have five.
FormFactor normal_form_factor(gemmi::El element, double d_min);

/// f'' (Cromer & Liberman 1970, J. Chem. Phys. 53, 1891), which does not depend on the resolution.
FormFactor anomalous_form_factor(gemmi::El element, double wavelength);

}  // namespace harker
