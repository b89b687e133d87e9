#include "solve/place/harmonics.hpp"

#include "base/units.hpp"
#include "compute/parallel.hpp"
#include "solve/place/kernels.hpp"

namespace harker::place {
namespace {

/// Wigner's d for one pair of orders, by its recurrence in the degree (Kostelec and Rockmore 2008, J. Fourier
/// Anal. Appl. 14, 145).
class Wigner {
 public:
  Wigner(int degree, const Eigen::ArrayXd& angles)
      : cosines(angles.cos().cast<float>()),
        sin_powers_(angles.size(), 2 * degree + 1),
        cos_powers_(sin_powers_.rows(), sin_powers_.cols()),
        roots_(degree + 2, degree + 1),
        log_factorials_(2 * degree + 1) {
    sin_powers_.col(0) = 1;
    cos_powers_.col(0) = 1;
    const Eigen::ArrayXd sin = (angles / 2).sin();
    const Eigen::ArrayXd cos = (angles / 2).cos();
    for (int n = 1; n <= 2 * degree; ++n) {
      sin_powers_.col(n) = sin_powers_.col(n - 1) * sin;
      cos_powers_.col(n) = cos_powers_.col(n - 1) * cos;
      log_factorials_[n] = log_factorials_[n - 1] + std::log(n);
    }
    for (int m = 0; m <= degree; ++m)
      for (int l = m; l <= degree + 1; ++l) roots_(l, m) = std::sqrt(l * l - m * m);
  }

  const Eigen::ArrayXf cosines;

  /// At the lowest degree, max(|m|, |n|). Values too small to matter are zero, never denormal.
  [[nodiscard]] Eigen::ArrayXf first(int m, int n) const {
    const int a = std::abs(m - n);
    const int b = std::abs(m + n);
    const double size = std::exp((log_factorials_[a + b] - log_factorials_[a] - log_factorials_[b]) / 2);
    const Eigen::ArrayXd d = (m > n && a % 2 != 0 ? -size : size) * sin_powers_.col(a) * cos_powers_.col(b);
    return (d.abs() > 1e-30).select(d, 0).cast<float>();
  }

  [[nodiscard]] WignerStep step(int l, int m, int n) const {
    if (l == 0) return {1, 0, 0};
    const float next = 1 / (roots_(l + 1, std::abs(m)) * roots_(l + 1, std::abs(n)));
    const float odd = next * (2 * l + 1);
    return {odd * (l + 1), odd * m * n / l,
            next * (l + 1) / l * roots_(l, std::abs(m)) * roots_(l, std::abs(n))};
  }

 private:
  Eigen::ArrayXXd sin_powers_;
  Eigen::ArrayXXd cos_powers_;
  Eigen::ArrayXXf roots_;
  std::vector<double> log_factorials_;
};

/// The factor of D^l_mn in the overlap. A negative order follows from the positive one, as both functions are
/// real.
Complex overlap_weight(const Harmonics& fixed, const Harmonics& moving, int l, int m, int n) {
  const auto left = fixed[l / 2].col(m);
  const auto right = moving[l / 2].col(std::abs(n));
  if (n >= 0) return left.dot(right);
  return std::conj(left.cwiseProduct(right).sum()) * (n % 2 == 0 ? 1.F : -1.F);
}

}  // namespace

SphereGrid::SphereGrid(int max_degree, double max_s)
    : degree(max_degree / 2 * 2),
      s_max(max_s),
      shells(degree / 2),
      ring_size(good_fft_size(3 * degree, block)) {
  rings = ring_size / 4;
}

double SphereGrid::polar_angle(int ring) const { return (ring + 0.5) * pi / 2 / rings; }

void SphereGrid::spread(const Vector3& s, float weight, std::vector<float>& nodes) const {
  const Eigen::Vector3f up = (s.z() < 0 ? -s : s).cast<float>();
  const float across = up.head<2>().norm();
  const float steps_per_radian = ring_size / static_cast<float>(2 * pi);
  const Eigen::Array3f at(std::clamp<float>(up.norm() / s_max * shells - 1, 0, shells - 1.001F),
                          std::atan2(across, up.z()) * steps_per_radian - 0.5F,
                          std::atan2(up.y(), up.x()) * steps_per_radian + ring_size);
  const Eigen::Array3i low = at.floor().cast<int>();
  const Eigen::Array3f above = at - at.floor();
  for (int corner = 0; corner < 8; ++corner) {
    const Eigen::Array3i side(corner & 1, (corner >> 1) & 1, corner >> 2);
    const Eigen::Array3i node = low + side;
    // Past the pole or the equator lies the opposite side of the same ring.
    const int ring = std::clamp(node.y(), 0, rings - 1);
    const int along = (node.z() + (ring == node.y() ? 0 : ring_size / 2)) % ring_size;
    nodes[ring_start(node.x(), ring) + along] += weight * (1 - side.cast<float>() - above).abs().prod();
  }
}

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
  const Wigner wigner(grid.degree, Eigen::ArrayXd::LinSpaced(grid.rings, grid.polar_angle(0),
                                                             grid.polar_angle(grid.rings - 1)));
  parallel_for(grid.degree + 1, [&](std::size_t order) {
    const int m = static_cast<int>(order);
    Eigen::ArrayXf before = Eigen::ArrayXf::Zero(grid.rings);
    Eigen::ArrayXf d = wigner.first(m, 0);
    for (int l = m; l <= grid.degree; ++l) {
      const auto norm = static_cast<float>(std::sqrt((2 * l + 1) / (4 * pi)));
      if (l % 2 == 0)
        for (int ring = 0; ring < grid.rings; ++ring)
          harmonics[l / 2].col(m) += norm * d[ring] * by_order[m].col(ring);
      const WignerStep step = wigner.step(l, m, 0);
      before = step.slope * wigner.cosines * d - step.back * before;
      before.swap(d);
    }
  });
  return harmonics;
}

Matrix3 RotationMap::rotation(int a, int b, int g) const {
  return rotation_about(Vector3::UnitZ(), a * alpha_step) * rotation_about(Vector3::UnitY(), beta(b)) *
         rotation_about(Vector3::UnitZ(), 2 * pi * g / gammas);
}

RotationMap overlap_map(const Harmonics& fixed, const Harmonics& moving, AxialSymmetry symmetry) {
  constexpr double points_per_degree = 2.4;
  const int degree = 2 * (static_cast<int>(fixed.size()) - 1);
  RotationMap map;
  map.gammas = good_fft_size(points_per_degree * degree);
  map.alphas = good_fft_size(1.0 * map.gammas / symmetry.order);
  map.betas = (map.gammas + 2) / (symmetry.turns_z_over ? 4 : 2);
  map.alpha_step = 2 * pi / symmetry.order / map.alphas;
  map.beta_step = (symmetry.turns_z_over ? pi / 2 : pi) / map.betas;

  const int angles = static_cast<int>(whole_blocks(map.betas));
  const Wigner wigner(degree, Eigen::ArrayXd::LinSpaced(angles, map.beta(0), map.beta(angles - 1)));
  const int rows = degree / symmetry.order + 1;
  const int columns = 2 * degree + 1;
  Eigen::ArrayXXf re(angles, rows * columns);
  Eigen::ArrayXXf im(angles, rows * columns);
  parallel_chunks(re.cols(), columns, [&](std::size_t begin, std::size_t end) {
    const int m = static_cast<int>(begin / columns) * symmetry.order;
    std::vector<WignerStep> steps;
    for (std::size_t i = begin; i < end; ++i) {
      const int n = static_cast<int>(i - begin) - degree;
      steps.clear();
      for (int l = std::max(m, std::abs(n)); l <= degree; ++l) {
        WignerStep& step = steps.emplace_back(wigner.step(l, m, n));
        if (l == 0 || l % 2 != 0) continue;
        const Complex weight = overlap_weight(fixed, moving, l, m, n) * (m == 0 ? 1.F : 2.F);
        step.weight_re = weight.real();
        step.weight_im = weight.imag();
      }
      sum_wigner_series(steps.data(), steps.size(), wigner.cosines.data(), wigner.first(m, n).data(), angles,
                        {&re(0, i), &im(0, i)});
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
