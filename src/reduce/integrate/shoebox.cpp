#include "reduce/integrate/shoebox.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "compute/parallel.hpp"

namespace harker {
namespace {

constexpr float rim_px = 2;
// Larger than these, a reflection is a streak that no box would measure, and would only cost memory.
constexpr float largest_sigma_px = 12;
constexpr double longest_foreground = radians(20);

/// Pixels whose centres lie within `reach` of `centre`, as (first, count).
std::pair<int, int> pixels_around(float centre, float reach) {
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

ReflectionModel::ReflectionModel(Lattice lattice, ProfileModel profile, const Scene& scene)
    : lattice_(std::move(lattice)),
      diffractometer_(lattice_.sweep),
      profile_(std::move(profile)),
      scene_(&scene) {}

Matrix3 ReflectionModel::basis_of(int lattice) const {
  return lattice == 0 ? lattice_.reciprocal_basis
                      : scene_->extra_lattices[lattice - 1] * lattice_.reciprocal_basis;
}

std::optional<Passage> ReflectionModel::passage(const Shoebox& box) const {
  return diffractometer_.passage(basis_of(box.lattice) * box.key.index(), box.key.side,
                                 box.footprint.centre.z());
}

Footprint ReflectionModel::footprint(const Passage& passage) const {
  const double counts_per_intensity = diffractometer_.lorentz(passage.ray) *
                                      diffractometer_.polarisation(passage.ray) *
                                      diffractometer_.efficiency(passage.ray, passage.panel);
  // Zones grow outwards more slowly than shells of equal count would, since strong reflections lie inside.
  const double reach = passage.point.norm() * scene_->d_min;
  return {passage.centre.cast<float>(),
          profile_.covariance(blur_effects(diffractometer_, passage)).cast<float>(),
          static_cast<float>(1 / counts_per_intensity),
          std::min(zone_count - 1, static_cast<int>(zone_count * reach * std::sqrt(reach)))};
}

std::optional<Shoebox> ReflectionModel::box_for(int lattice, const Prediction& prediction,
                                                FrameSpan frames) const {
  Shoebox box{prediction.key, lattice, footprint(prediction.passage), prediction.passage.panel};
  const Footprint& place = box.footprint;
  const FrameSpan reached = place.frames();
  if (reached.begin >= frames.end || reached.end <= frames.begin ||
      2 * foreground_sigmas * place.sigma(2) * sweep().step > longest_foreground ||
      std::max(place.sigma(0), place.sigma(1)) > largest_sigma_px)
    return {};
  box.frames = {std::max(reached.begin, frames.begin), std::min(reached.end, sweep().frame_count())};
  std::tie(box.left, box.width) =
      pixels_around(place.centre.x(), foreground_sigmas * place.sigma(0) + rim_px);
  std::tie(box.top, box.height) =
      pixels_around(place.centre.y(), foreground_sigmas * place.sigma(1) + rim_px);
  return box;
}

std::vector<std::vector<Shoebox>> ReflectionModel::boxes_for(FrameSpan frames,
                                                             std::span<const BoxName> known) const {
  std::vector<std::vector<Shoebox>> planes;
  for (int lattice = 0; lattice <= std::ssize(scene_->extra_lattices); ++lattice) {
    const ColumnPredictor predictor({sweep(), basis_of(lattice)}, frames, scene_->d_min,
                                    profile_.thickness(sweep()));
    const std::size_t first_plane = planes.size();
    planes.resize(first_plane + predictor.plane_count());
    parallel_for(predictor.plane_count(), [&](std::size_t plane) {
      const std::vector<Prediction> predictions = predictor.predict_plane(plane);
      if (predictions.empty()) return;
      std::vector<Shoebox>& boxes = planes[first_plane + plane];
      boxes.reserve(predictions.size());
      auto next_known = std::ranges::lower_bound(known, BoxName(lattice, predictions.front().key));
      for (const Prediction& prediction : predictions) {
        const BoxName name(lattice, prediction.key);
        while (next_known != known.end() && *next_known < name) ++next_known;
        if (next_known != known.end() && *next_known == name) continue;
        if (const std::optional<Shoebox> box = box_for(lattice, prediction, frames)) boxes.push_back(*box);
      }
    });
  }
  return planes;
}

}  // namespace harker
