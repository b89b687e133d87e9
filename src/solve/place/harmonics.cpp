#include "solve/place/harmonics.hpp"

#include "base/units.hpp"
#include "compute/parallel.hpp"
#include "solve/place/kernels.hpp"

namespace harker::place {
namespace {

Eigen::ArrayXf first_values(const Wigner& wigner, int m, int n) {
  const double size = wigner.size(m, n);
  return Eigen::ArrayXf::NullaryExpr(
      wigner.angles, [&](Eigen::Index angle) { return wigner.first(static_cast<int>(angle), m, n, size); });
}

Complex overlap_weight(const Harmonics& fixed, const Harmonics& moving, int l, int m, int n) {
  const auto left = fixed[l / 2].col(m);
  const auto right = moving[l / 2].col(std::abs(n));
  return order_factor(m, n) * (n >= 0 ? left.dot(right) : std::conj(left.cwiseProduct(right).sum()));
}

}  // namespace

Harmonics expand(const SphereGrid& grid, std::span<const float> nodes) {
  std::vector<Eigen::MatrixXcf> by_order(grid.degree + 1, Eigen::MatrixXcf(grid.shells, grid.rings));
  parallel_for(grid.rings, [&](std::size_t ring) {
    for (int shell = 0; shell < grid.shells; ++shell) {
      const std::vector<Complex> waves =
          real_fft(nodes.subspan(grid.ring_start(shell, ring), grid.ring_size));
      for (int m = 0; m <= grid.degree; ++m) by_order[m](shell, ring) = waves[m];
    }
  });
  Harmonics harmonics;
  for (int l = 0; l <= grid.degree; l += 2)
    harmonics.emplace_back(Eigen::MatrixXcf::Zero(grid.shells, l + 1));
  const WignerTables tables(grid.degree, grid.rings, grid.step());
  const Wigner wigner = tables.view();
  const auto cosines = Eigen::ArrayXf::Map(wigner.cosines(), grid.rings);
  parallel_for(grid.degree + 1, [&](std::size_t order) {
    const int m = static_cast<int>(order);
    Eigen::ArrayXf before = Eigen::ArrayXf::Zero(grid.rings);
    Eigen::ArrayXf d = first_values(wigner, m, 0);
    for (int l = m; l <= grid.degree; ++l) {
      const float norm = harmonic_norm(l);
      if (l % 2 == 0)
        for (int ring = 0; ring < grid.rings; ++ring)
          harmonics[l / 2].col(m) += norm * d[ring] * by_order[m].col(ring);
      const WignerStep step = wigner.step(l, m, 0);
      before = step.slope * cosines * d - step.back * before;
      before.swap(d);
    }
  });
  return harmonics;
}

Matrix3 RotationMap::rotation(int a, int b, int g) const {
  return rotation_about(Vector3::UnitZ(), a * alpha_step) * rotation_about(Vector3::UnitY(), beta(b)) *
         rotation_about(Vector3::UnitZ(), 2 * pi * g / gammas);
}

RotationMap overlap_map(const Harmonics& fixed, const Harmonics& moving, const EulerGrid& grid) {
  RotationMap map{grid};
  const int degree = map.degree;
  const int angles = static_cast<int>(whole_blocks(map.betas));
  const WignerTables tables(degree, angles, map.beta_step);
  const Wigner wigner = tables.view();
  const int rows = degree / map.order + 1;
  const int columns = 2 * degree + 1;
  Eigen::ArrayXXf re(angles, rows * columns);
  Eigen::ArrayXXf im(angles, rows * columns);
  parallel_chunks(re.cols(), columns, [&](std::size_t begin, std::size_t end) {
    const int m = static_cast<int>(begin / columns) * map.order;
    std::vector<WignerStep> steps;
    for (std::size_t i = begin; i < end; ++i) {
      const int n = static_cast<int>(i - begin) - degree;
      steps.clear();
      for (int l = std::max(m, std::abs(n)); l <= degree; ++l) {
        WignerStep& step = steps.emplace_back(wigner.step(l, m, n));
        if (l == 0 || l % 2 != 0) continue;
        const Complex weight = overlap_weight(fixed, moving, l, m, n);
        step.weight_re = weight.real();
        step.weight_im = weight.imag();
      }
      sum_wigner_series(steps.data(), steps.size(), wigner.cosines(), first_values(wigner, m, n).data(),
                        angles, {&re(0, i), &im(0, i)});
    }
  });

  const std::size_t plane_size = std::size_t{1} * map.alphas * map.gammas;
  map.values.resize(plane_size * map.betas);
  parallel_for(map.betas, [&](std::size_t b) {
    std::vector<Complex> plane(plane_size);
    for (int i = 0; i < re.cols(); ++i)
      plane[i / columns * map.gammas + (i % columns - degree + map.gammas) % map.gammas] = {re(b, i),
                                                                                            im(b, i)};
    complex_fft_2d(plane, map.alphas, map.gammas, -1);
    for (std::size_t i = 0; i < plane_size; ++i) map.values[b * plane_size + i] = plane[i].real();
  });
  return map;
}

}  // namespace harker::place
