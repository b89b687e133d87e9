#include "crystal/wavelengths.hpp"

#include <algorithm>

namespace harker {

bool same_wavelength(double a, double b) {
  // About 1 eV at selenium's edge: above rounding to four decimals, below the step from peak to inflection.
  constexpr double tolerance = 7e-5;
  return a == 0 || b == 0 || std::abs(a - b) < tolerance;
}

Wavelengths wavelengths_of(std::span<const Batch> batches) {
  Wavelengths wavelengths;
  std::vector<double>& values = wavelengths.values;
  int current = 0;
  for (std::size_t b = 0; b < batches.size(); ++b) {
    if (b == 0 || batches[b].sweep != batches[b - 1].sweep) {
      const double value = batches[b].wavelength;
      current = std::ranges::find_if(values, [&](double known) { return same_wavelength(known, value); }) -
                values.begin();
      if (current == std::ssize(values)) values.push_back(0);
      if (values[current] == 0) values[current] = value;
    }
    wavelengths.of_batch.push_back(current);
  }
  return wavelengths;
}

}  // namespace harker
