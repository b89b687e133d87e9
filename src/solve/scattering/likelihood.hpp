#pragma once

#include <cmath>
#include <tuple>

#include "solve/scattering/bessel_series.hpp"

namespace harker {

// The distribution of an amplitude about a model's: Rice's for acentric reflections and Woolfson's for
// centric ones (Read 1986, Acta Cryst. A42, 140; Murshudov, Vagin & Dodson 1997, Acta Cryst. D53, 240).

/// I0(x) and I1(x), each divided by exp(log_scale).
template <typename Real>
struct ScaledBessel {
  Real i0;
  Real i1;
  Real log_scale;
};

/// c0 + c1 t + c2 t^2 + ...
template <typename Real, typename... Rest>
constexpr Real polynomial([[maybe_unused]] Real t, double c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Real(c0);
  } else {
    return Real(c0) + t * polynomial(t, rest...);
  }
}

template <typename Real, std::size_t size>
constexpr Real polynomial(Real t, const std::array<double, size>& rising) {
  return std::apply([t](auto... c) { return polynomial(t, c...); }, rising);
}

/// For x >= 0.
template <typename Real>
ScaledBessel<Real> scaled_bessel(Real x) {
  constexpr Real join = bessel::join;
  if (x < join) {
    const Real t = x * x / (join * join);
    return {polynomial(t, bessel::near_i0()), x * polynomial(t, bessel::near_i1()), 0};
  }
  const Real t = join / x;
  const Real root = std::sqrt(t / join);
  return {root * polynomial(t, bessel::far_i0()), root * polynomial(t, bessel::far_i1()), x};
}

/// An observed amplitude, the amplitude that the model predicts (D Fc), and the variance of the complex
/// difference between their structure factors.
template <typename Real>
struct AmplitudePair {
  Real observed;
  Real model;
  Real variance;
  bool centric;
};

/// The expected cosine of the phase error, m.
template <typename Real>
Real figure_of_merit(const AmplitudePair<Real>& pair) {
  const Real x = pair.observed * pair.model / pair.variance;
  if (pair.centric) return std::tanh(x);
  const ScaledBessel<Real> bessel = scaled_bessel(2 * x);
  return bessel.i1 / bessel.i0;
}

/// Minus the log-likelihood, less the terms that depend on the observation alone. Its derivative by `model`
/// is (model - m observed) / variance, times 2 if acentric.
template <typename Real>
Real minus_log_likelihood(const AmplitudePair<Real>& pair) {
  const Real x = pair.observed * pair.model / pair.variance;
  const Real misfit = (pair.observed - pair.model) * (pair.observed - pair.model) / pair.variance;
  if (pair.centric) return (std::log(pair.variance) + misfit) / 2 - std::log((1 + std::exp(-2 * x)) / 2);
  const ScaledBessel<Real> bessel = scaled_bessel(2 * x);
  return std::log(pair.variance / bessel.i0) + misfit + (2 * x - bessel.log_scale);
}

}  // namespace harker
