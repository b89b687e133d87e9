#include "reduce/integrate/shoebox.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace harker {
namespace {

constexpr float rim_px = 2;
// Larger than these, a reflection is a streak that no box would measure, and would only cost memory.
constexpr float largest_sigma_px = 12;
constexpr double longest_foreground = radians(20);

/// Pixels whose centres lie within `reach` of `centre`, as (first, count).
HARKER_HOST_DEVICE std::pair<int, int> pixels_around(float centre, float reach) {
  const auto first = static_cast<int>(std::ceil(centre - reach - 0.5F));
  return {first, static_cast<int>(std::floor(centre + reach - 0.5F)) + 1 - first};
}

}  // namespace

bool Shoebox::holds_footprint(int frame_count) const {
  constexpr float needed_sigmas = foreground_sigmas - 0.7F;
  const auto [first_x, columns] =
      pixels_around(footprint.centre.x(), foreground_sigmas * footprint.sigma(0) + rim_px / 2);
  const auto [first_y, rows] =
      pixels_around(footprint.centre.y(), foreground_sigmas * footprint.sigma(1) + rim_px / 2);
  const FrameSpan needed = footprint.frames(needed_sigmas);
  return first_x >= left && first_x + columns <= left + width && first_y >= top &&
         first_y + rows <= top + height && std::max(needed.begin, 0) >= frames.begin &&
         std::min(needed.end, frame_count) <= frames.end;
}

HARKER_HOST_DEVICE BoxName name_of(int lattice, const ReflectionKey& key) {
  constexpr int index_bits = 18;
  BoxName name = 2 * lattice + (key.side == Side::Entering ? 1 : 0);
  for (const int index : key.hkl) name = (name << index_bits) + (index + (1 << (index_bits - 1)));
  return name;
}

Matrix3 ReflectionModel::basis_of(int lattice) const {
  return lattice == 0 ? reciprocal_basis : scene.extra_lattices[lattice - 1] * reciprocal_basis;
}

std::optional<Passage> ReflectionModel::passage(const Shoebox& box) const {
  return optics.passage(basis_of(box.lattice) * box.key.index(), box.key.side, box.footprint.centre.z());
}

HARKER_HOST_DEVICE Footprint ReflectionModel::footprint(const Passage& passage) const {
  const double counts_per_intensity = optics.lorentz(passage.ray) * optics.polarisation(passage.ray) *
                                      optics.efficiency(passage.ray, passage.panel);
  // Zones grow outwards more slowly than shells of equal count would, since strong reflections lie inside.
  const double reach = passage.point.norm() * scene.d_min;
  return {passage.centre.cast<float>(), profile.covariance(blur_effects(optics, passage)).cast<float>(),
          static_cast<float>(1 / counts_per_intensity),
          std::min(zone_count - 1, static_cast<int>(zone_count * reach * std::sqrt(reach)))};
}

HARKER_HOST_DEVICE std::optional<Shoebox> ReflectionModel::box_for(int lattice, const Prediction& prediction,
                                                                   FrameSpan frames) const {
  Shoebox box{prediction.key, lattice, footprint(prediction.passage), prediction.passage.panel};
  const Footprint& place = box.footprint;
  const FrameSpan reached = place.frames();
  if (reached.begin >= frames.end || reached.end <= frames.begin ||
      2 * foreground_sigmas * place.sigma(2) * scene.step > longest_foreground ||
      std::max(place.sigma(0), place.sigma(1)) > largest_sigma_px)
    return {};
  box.frames = {std::max(reached.begin, frames.begin), std::min(reached.end, scene.frame_count)};
  std::tie(box.left, box.width) =
      pixels_around(place.centre.x(), foreground_sigmas * place.sigma(0) + rim_px);
  std::tie(box.top, box.height) =
      pixels_around(place.centre.y(), foreground_sigmas * place.sigma(1) + rim_px);
  return box;
}

HARKER_HOST_DEVICE bool BoxSearch::is_known(const ReflectionKey& key) const {
  // Not std::binary_search, which nvcc compiles wrongly; see docs/gpu.md.
  const BoxName name = name_of(lattice, key);
  std::size_t low = 0;
  for (std::size_t high = known.size(); low < high;) {
    const std::size_t middle = (low + high) / 2;
    if (known[middle] < name)
      low = middle + 1;
    else
      high = middle;
  }
  return low < known.size() && known[low] == name;
}

}  // namespace harker
