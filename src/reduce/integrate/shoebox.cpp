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

ReflectionModel::ReflectionModel(Lattice lattice, ProfileModel profile, double d_min)
    : lattice_(std::move(lattice)),
      diffractometer_(lattice_.sweep),
      profile_(std::move(profile)),
      d_min_(d_min) {}

std::optional<Passage> ReflectionModel::passage(const Shoebox& box) const {
  return diffractometer_.passage(lattice_.reciprocal_basis * box.key.index(), box.key.side,
                                 box.footprint.centre.z());
}

Footprint ReflectionModel::footprint(const Passage& passage) const {
  const double counts_per_intensity = diffractometer_.lorentz(passage.ray) *
                                      diffractometer_.polarisation(passage.ray) *
                                      diffractometer_.efficiency(passage.ray, passage.panel);
  // Zones grow outwards more slowly than shells of equal count would, since strong reflections lie inside.
  const double reach = passage.point.norm() * d_min_;
  return {passage.centre.cast<float>(),
          profile_.covariance(blur_effects(diffractometer_, passage)).cast<float>(),
          static_cast<float>(1 / counts_per_intensity),
          std::min(zone_count - 1, static_cast<int>(zone_count * reach * std::sqrt(reach)))};
}

std::vector<std::vector<Shoebox>> ReflectionModel::boxes_for(FrameSpan frames,
                                                             std::span<const ReflectionKey> known) const {
  const ColumnPredictor predictor(lattice_, frames, d_min_, profile_.thickness(sweep()));
  std::vector<std::vector<Shoebox>> planes(predictor.plane_count());
  parallel_for(planes.size(), [&](std::size_t plane) {
    const std::vector<Prediction> predictions = predictor.predict_plane(plane);
    if (predictions.empty()) return;
    planes[plane].reserve(predictions.size());
    auto next_known = std::ranges::lower_bound(known, predictions.front().key);
    for (const auto& [key, passage] : predictions) {
      while (next_known != known.end() && *next_known < key) ++next_known;
      if (next_known != known.end() && *next_known == key) continue;
      Shoebox box{key, footprint(passage), passage.panel};
      const FrameSpan reached = box.footprint.frames();
      if (reached.begin >= frames.end || reached.end <= frames.begin ||
          2 * foreground_sigmas * box.footprint.sigma(2) * sweep().step > longest_foreground ||
          std::max(box.footprint.sigma(0), box.footprint.sigma(1)) > largest_sigma_px)
        continue;
      box.frames = {std::max(reached.begin, frames.begin), std::min(reached.end, sweep().frame_count())};
      std::tie(box.left, box.width) =
          pixels_around(box.footprint.centre.x(), foreground_sigmas * box.footprint.sigma(0) + rim_px);
      std::tie(box.top, box.height) =
          pixels_around(box.footprint.centre.y(), foreground_sigmas * box.footprint.sigma(1) + rim_px);
      planes[plane].push_back(box);
    }
  });
  return planes;
}

}  // namespace harker
