#include "solve/place/unexplained.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "solve/place/likelihood.hpp"

namespace harker::place {
namespace {

/// Values in boxes that tile the unit cell.
struct Boxes {
  explicit Boxes(const GridSize& counts)
      : size(counts), values(Floats::Zero(counts[0] * counts[1] * counts[2])) {}

  GridSize size;
  Floats values;

  float& at(int u, int v, int w) { return values[(w * size[1] + v) * size[0] + u]; }

  /// Each round takes half of a box and a quarter of both neighbours, along each axis in turn.
  void blur(int rounds) {
    for (int round = 0; round < rounds; ++round) {
      for (int axis = 0, stride = 1; axis < 3; stride *= size[axis++]) {
        auto lines =
            Eigen::ArrayXXf::Map(values.data(), stride * size[axis], values.size() / stride / size[axis]);
        const Eigen::Index rest = lines.rows() - stride;
        const Eigen::ArrayXXf quarter = lines / 4;
        lines /= 2;
        lines.topRows(rest) += quarter.bottomRows(rest);
        lines.bottomRows(stride) += quarter.topRows(stride);
        lines.bottomRows(rest) += quarter.topRows(rest);
        lines.topRows(stride) += quarter.bottomRows(stride);
      }
    }
  }
};

/// The squared gradient of the likelihood by the density, in boxes of two grid points along each edge.
Boxes difference_power(const Problem& problem, const Solution& solution) {
  constexpr double d_max = 12;   // lower orders show the shape of the solvent, and any detergent
  constexpr double d_min = 4.5;  // a poorly ordered molecule adds little beyond
  constexpr std::size_t least_count = 1500;
  constexpr double sampling = 2.2;
  const Reflections& reflections = problem.reflections;
  const Symmetry& symmetry = problem.groups[solution.group];
  const std::size_t coarse = (reflections.s2 < 1 / square(d_min)).count();
  const Range range{0, std::min(reflections.size(), whole_blocks(std::max(coarse, least_count)))};
  Prediction slopes(range);
  gain_of(reflections, predict(problem, symmetry, solution.copies, range), slopes);

  GridSize size{};
  for (int axis = 0; axis < 3; ++axis)
    size[axis] =
        good_fft_size(sampling * symmetry.orthogonalise.col(axis).norm() / reflections.d_min(range) + 1);
  FourierGrid map(size);
  for (std::size_t i = 0; i < range.count; ++i) {
    if (reflections.s2[i] < 1 / square(d_max)) continue;
    const Vector3 hkl(reflections.h[i], reflections.k[i], reflections.l[i]);
    for (const Mate& mate : symmetry.mates) {
      const Eigen::Vector3i index = (mate.rotation.transpose() * hkl).cast<int>();
      map.add_wave({index.x(), index.y(), index.z()},
                   Complex(slopes.re[i], slopes.im[i]) *
                       std::polar<float>(reflections.scale[i], -2 * pi * hkl.dot(mate.shift)));
    }
  }
  map.to_values();
  Boxes power({size[0] / 2, size[1] / 2, size[2] / 2});
  for (int w = 0; w < size[2]; ++w)
    for (int v = 0; v < size[1]; ++v)
      for (int u = 0; u < size[0]; ++u) power.at(u / 2, v / 2, w / 2) += square(map.value(u, v, w));
  return power;
}

/// 1 in the boxes that no copy comes near, and 0 in the others.
Boxes empty_boxes(const Problem& problem, const Solution& solution, const GridSize& size) {
  const Symmetry& symmetry = problem.groups[solution.group];
  const Eigen::Array3d counts = Eigen::Array3i(size.data()).cast<double>();
  Boxes filled(size);
  for (const Copy& copy : solution.copies) {
    for (const Scatterer& atom : problem.bodies[copy.body].atoms) {
      const Vector3 place =
          symmetry.fractionalise * (copy.pose.rotation * to_eigen(atom.position) + copy.pose.centre);
      for (const Mate& mate : symmetry.mates) {
        for (const Vector3& centring : symmetry.centrings) {
          const Eigen::Array3i box =
              ((mate.rotation * place + mate.shift + centring).array() * counts + 0.25).floor().cast<int>();
          filled.at(wrapped(box.x(), size[0]), wrapped(box.y(), size[1]), wrapped(box.z(), size[2])) = 1;
        }
      }
    }
  }
  constexpr float beside_a_surface = 0.2F;
  filled.blur(1);
  filled.values = (filled.values < beside_a_surface).cast<float>();
  return filled;
}

}  // namespace

double unexplained_volume(const Problem& problem, const Solution& solution) {
  // A window of three rounds holds about 250 independent values, so noise varies by a tenth.
  constexpr int rounds = 3;
  constexpr float above_noise = 1.5F;
  Boxes power = difference_power(problem, solution);
  Boxes weight = empty_boxes(problem, solution, power.size);
  const Floats empty = weight.values;
  power.values *= empty;
  power.blur(rounds);
  weight.blur(rounds);
  std::vector<float> variances;
  for (int i = 0; i < empty.size(); ++i)
    if (empty[i] > 0) variances.push_back(power.values[i] / weight.values[i]);
  if (variances.empty()) return 0;
  // A quarter of the empty space is solvent, however much is missing.
  const auto quartile = variances.begin() + std::ssize(variances) / 4;
  std::ranges::nth_element(variances, quartile);
  const auto ordered = std::count_if(quartile, variances.end(),
                                     [&](float variance) { return variance > above_noise * *quartile; });
  return problem.groups.front().asu_volume() * static_cast<double>(ordered) /
         static_cast<double>(empty.size());
}

bool is_likely_missing(double molecule, double placed, double unexplained, double asu_volume) {
  // Of two occupancies the nearer to the usual one is the likelier. A model lacks about a twentieth of its
  // molecule.
  constexpr double commonest = 0.95 * usual_occupancy;
  return placed + molecule <= most_occupancy * asu_volume &&
         (shows_in_map(molecule, unexplained) ||
          placed * (placed + molecule) < square(commonest * asu_volume));
}

}  // namespace harker::place
