#pragma once

#include <array>
#include <span>

#include "solve/scattering/amplitudes.hpp"
#include "solve/scattering/likelihood.hpp"

namespace harker {

/// A reflection and the normalised amplitude `e_model`, as the likelihood compares them.
inline AmplitudePair<float> pair_of(const Amplitude& reflection, float e_model, float sigma_a) {
  const float correlation = reflection.reliability * sigma_a;
  return {reflection.effective, correlation * e_model, 1 - correlation * correlation, reflection.centric};
}

/// The correlation between a model's normalised structure factors and the true ones (Read 1986, Acta Cryst.
/// A42, 140), as a smooth curve in resolution.
class SigmaA {
 public:
  explicit SigmaA(const Amplitudes& data);

  [[nodiscard]] float at(float s2) const;

  /// Maximises the likelihood of the free reflections, or of all if there are too few of those. `e_model`
  /// runs parallel to the reflections.
  void fit(const Amplitudes& data, std::span<const float> e_model);

 private:
  static constexpr int knots = 12;

  /// The knot below, and the weight of the one above.
  [[nodiscard]] std::pair<int, float> locate(float s2) const;

  float first_s_;
  float knots_per_s_;
  std::array<double, knots> logit_;  ///< at even steps of 1 / d
  std::vector<std::size_t> sample_;
};

}  // namespace harker
