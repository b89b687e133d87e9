#include "solve/scattering/form_factor.hpp"

#include <cmath>
#include <gemmi/fprime.hpp>
#include <gemmi/it92.hpp>
#include <gemmi/levmar.hpp>
#include <vector>

namespace harker {
namespace {

/// Pairs of a and b fitted to samples of a form factor, in the shape that gemmi::LevMar asks for.
struct GaussianFit {
  struct Point {
    double x;  ///< 1 / (4 d^2)
    double y;
    [[nodiscard]] double get_y() const { return y; }
    [[nodiscard]] double get_weight() const { return 1 / y; }
  };
  std::vector<Point> points;
  std::vector<double> parameters;

  [[nodiscard]] std::vector<double> get_parameters() const { return parameters; }
  void set_parameters(const std::vector<double>& values) { parameters = values; }
  [[nodiscard]] double compute_value(const Point& point) const {
    double sum = 0;
    for (std::size_t i = 0; i < parameters.size(); i += 2)
      sum += parameters[i] * std::exp(-parameters[i + 1] * point.x);
    return sum;
  }
  double compute_value_and_derivatives(const Point& point, std::vector<double>& derivatives) const {
    for (std::size_t i = 0; i < parameters.size(); i += 2) {
      derivatives[i] = std::exp(-parameters[i + 1] * point.x);
      derivatives[i + 1] = -point.x * parameters[i] * derivatives[i];
    }
    return compute_value(point);
  }
  [[nodiscard]] double rms_relative_error() const {
    double sum = 0;
    for (const Point& point : points) sum += gemmi::sq(compute_value(point) / point.y - 1);
    return std::sqrt(sum / points.size());
  }
};

}  // namespace

double FormFactor::at(double inverse_d2) const {
  double sum = 0;
  for (int i = 0; i < terms; ++i) sum += a[i] * std::exp(-b[i] * inverse_d2 / 4);
  return sum;
}

FormFactor normal_form_factor(gemmi::El element, double d_min) {
  constexpr int samples = 16;
  // The same error in electrons is a larger share of a hydrogen.
  const double tolerance = gemmi::is_hydrogen(element) ? 1e-2 : 5e-4;
  constexpr double narrowest_b = 2;
  constexpr double widest_b = 40;
  const auto& table = gemmi::IT92<double>::get(element, 0);
  GaussianFit fit;
  for (int i = 0; i < samples; ++i) {
    const double x = i / (4 * d_min * d_min * (samples - 1));
    fit.points.push_back({x, table.calculate_sf(x)});
  }
  for (int terms = 1; terms < max_gaussians; ++terms) {
    fit.parameters.clear();
    for (int i = 0; i < terms; ++i)
      fit.parameters.insert(
          fit.parameters.end(),
          {fit.points[0].y / terms,
           narrowest_b * std::pow(widest_b / narrowest_b, terms == 1 ? 1 : i / (terms - 1.0))});
    gemmi::LevMar{.eval_limit = 40}.fit(fit);
    FormFactor result{terms};
    bool decays = true;
    for (int i = 0; i < terms; ++i) {
      result.a[i] = static_cast<float>(fit.parameters[2 * i]);
      result.b[i] = static_cast<float>(fit.parameters[2 * i + 1]);
      decays = decays && result.b[i] > -1;
    }
    if (decays && fit.rms_relative_error() < tolerance) return result;
  }
  FormFactor exact{max_gaussians};
  for (int i = 0; i < 4; ++i) {
    exact.a[i] = static_cast<float>(table.a(i));
    exact.b[i] = static_cast<float>(table.b(i));
  }
  exact.a[4] = static_cast<float>(table.c());
  return exact;
}

FormFactor anomalous_form_factor(gemmi::El element, double wavelength) {
  double f_double_prime = 0;
  gemmi::cromer_liberman(gemmi::Element(element).atomic_number(), gemmi::hc() / wavelength, &f_double_prime);
  return {1, {static_cast<float>(f_double_prime)}};
}

}  // namespace harker
