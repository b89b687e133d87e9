#include "solve/maps/correlation.hpp"

#include <algorithm>
#include <gemmi/stats.hpp>

#include "base/units.hpp"

namespace harker {

double correlation_around(std::span<const Scatterer> atoms, const DensityMap& first, const DensityMap& second,
                          double d_min) {
  // An atom's image falls to zero near 0.7 d_min, unless its own width is the larger.
  const double radius = std::clamp(0.7 * d_min, 1.5, 3.0);
  const gemmi::UnitCell& cell = first.cell;
  const GridSize& size = first.grid.size();
  const gemmi::Mat33 step = cell.orth.mat.multiply_by_diagonal({1.0 / size[0], 1.0 / size[1], 1.0 / size[2]});
  const gemmi::Vec3 reach = radius * gemmi::Vec3(cell.ar, cell.br, cell.cr);
  gemmi::Correlation correlation;
  std::vector<gemmi::Vec3> earlier;
  for (std::size_t i = 0; i < atoms.size(); ++i) {
    const gemmi::Vec3& centre = atoms[i].position;
    earlier.clear();
    for (std::size_t j = i; j-- > 0;)
      if (centre.dist_sq(atoms[j].position) < square(2 * radius)) earlier.push_back(atoms[j].position);
    const gemmi::Fractional x = cell.fractionalize(atoms[i].position);
    const auto low = [&](int k) { return static_cast<int>(std::ceil((x.at(k) - reach.at(k)) * size[k])); };
    const auto high = [&](int k) { return static_cast<int>(std::floor((x.at(k) + reach.at(k)) * size[k])); };
    const std::array from{low(0), low(1), low(2)};
    const std::array to{high(0), high(1), high(2)};
    for (int w = from[2]; w <= to[2]; ++w) {
      for (int v = from[1]; v <= to[1]; ++v) {
        const float* first_row = first.grid.row(wrapped(v, size[1]), wrapped(w, size[2]));
        const float* second_row = second.grid.row(wrapped(v, size[1]), wrapped(w, size[2]));
        gemmi::Vec3 point = step.multiply(gemmi::Vec3(from[0], v, w));
        for (int u = from[0]; u <= to[0]; ++u, point.x += step[0][0]) {
          const auto covers = [&](const gemmi::Vec3& atom) { return atom.dist_sq(point) < square(radius); };
          if (covers(centre) && std::ranges::none_of(earlier, covers))
            correlation.add_point(first_row[wrapped(u, size[0])], second_row[wrapped(u, size[0])]);
        }
      }
    }
  }
  return correlation.coefficient();
}

}  // namespace harker
