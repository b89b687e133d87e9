#include "solve/scattering/likelihood.hpp"

#include <gtest/gtest.h>

#include "base/units.hpp"

namespace harker {
namespace {

TEST(Likelihood, IsAProbabilityDensityOfTheObservedAmplitude) {
  constexpr double step = 0.002;
  for (const double model : {0.0, 0.7, 4.0}) {
    double acentric = 0;
    double centric = 0;
    for (int i = 0; i < 6000; ++i) {
      const double f = (i + 0.5) * step;
      acentric += step * 2 * f * std::exp(-minus_log_likelihood<double>({f, model, 0.6, false}));
      centric += step * std::sqrt(2 / pi) * std::exp(-minus_log_likelihood<double>({f, model, 0.6, true}));
    }
    EXPECT_NEAR(acentric, 1, 1e-5);
    EXPECT_NEAR(centric, 1, 1e-5);
  }
}

TEST(Likelihood, ItsSlopeFollowsFromTheFigureOfMerit) {
  for (const bool centric : {false, true}) {
    for (const double model : {0.2, 1.0, 3.0}) {
      const auto at = [&](double x) { return minus_log_likelihood<double>({1.3, x, 0.6, centric}); };
      const auto m = figure_of_merit<double>({1.3, model, 0.6, centric});
      EXPECT_NEAR((at(model + 1e-3) - at(model - 1e-3)) / 2e-3, (centric ? 1 : 2) * (model - m * 1.3) / 0.6,
                  1e-3);
    }
  }
}

}  // namespace
}  // namespace harker
