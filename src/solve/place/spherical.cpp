#include "solve/place/spherical.hpp"

#include "compute/fft.hpp"

namespace harker::place {

SphereGrid::SphereGrid(int max_degree, double max_s)
    : degree(max_degree / 2 * 2),
      s_max(static_cast<float>(max_s)),
      shells(degree / 2),
      ring_size(good_fft_size(3 * degree, block)),
      rings(ring_size / 4) {}

EulerGrid::EulerGrid(int even_degree, AxialSymmetry symmetry) : degree(even_degree), order(symmetry.order) {
  constexpr double points_per_degree = 2.4;
  gammas = good_fft_size(points_per_degree * degree);
  alphas = good_fft_size(1.0 * gammas / order);
  betas = (gammas + 2) / (symmetry.turns_z_over ? 4 : 2);
  alpha_step = 2 * pi / order / alphas;
  beta_step = (symmetry.turns_z_over ? pi / 2 : pi) / betas;
}

WignerTables::WignerTables(int max_degree, int angle_count, double step)
    : degree(max_degree), angles(angle_count) {
  const Wigner layout = view();
  floats.resize(layout.root_index(0, degree + 1));
  doubles.resize(layout.power_index(2 * degree + 1));
  for (int m = 0; m <= degree; ++m)
    for (int l = m; l <= degree + 1; ++l)
      floats[layout.root_index(l, m)] = static_cast<float>(std::sqrt(l * l - m * m));
  for (int n = 1; n <= 2 * degree; ++n) doubles[n] = doubles[n - 1] + std::log(n);
  for (int i = 0; i < angles; ++i) {
    const double angle = (i + 0.5) * step;
    floats[i] = static_cast<float>(std::cos(angle));
    for (const auto& [at, base] :
         {std::pair{i, std::sin(angle / 2)}, std::pair{angles + i, std::cos(angle / 2)}}) {
      double power = 1;
      for (int n = 0; n <= 2 * degree; ++n, power *= base) doubles[layout.power_index(n) + at] = power;
    }
  }
}

}  // namespace harker::place
