#include "crystal/sensor.hpp"

#include <gemmi/fprime.hpp>
#include <gemmi/math.hpp>
#include <gemmi/util.hpp>

namespace harker {

/// mu = 2 r_e lambda sum(n f''), with f'' after Cromer and Liberman.
double attenuation_per_mm(const std::string& material, double wavelength) {
  const auto absorption_of = [&](int atomic_number, double atoms_per_a3) {
    constexpr double electron_radius = 2.81794e-5;
    constexpr double angstroms_per_mm = 1e7;
    double f_double_prime = 0;
    gemmi::cromer_liberman(atomic_number, gemmi::hc() / wavelength, &f_double_prime);
    return 2 * electron_radius * wavelength * atoms_per_a3 * f_double_prime * angstroms_per_mm;
  };
  if (gemmi::istarts_with(material, "cd")) return absorption_of(48, 0.01468) + absorption_of(52, 0.01468);
  if (gemmi::istarts_with(material, "ga")) return absorption_of(31, 0.02214) + absorption_of(33, 0.02214);
  return absorption_of(14, 0.04994);
}

}  // namespace harker
