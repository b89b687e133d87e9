#include "solve/place/device_scene.hpp"

#include "base/units.hpp"

namespace harker::place {

DeviceScene::DeviceScene(const Problem& problem, const Prediction& known)
    : known_(*problem.device), scene_(problem.scene(known.range)) {
  if (!known.explained.any()) return;
  Floats arrays(3 * known.range.count);
  arrays << known.re, known.im, known.explained;
  known_.assign({arrays.data(), 3 * known.range.count});
  scene_.known = known_.data();
}

Trials trials_of(const Problem& problem, const Symmetry& symmetry, std::span<const Copy> copies,
                 std::size_t each) {
  Trials trials{{}, static_cast<int>(symmetry.mates.size()), static_cast<int>(each)};
  trials.scatterings.reserve(copies.size() * symmetry.mates.size());
  for (const Copy& copy : copies) {
    const MolecularTransform& transform = problem.transform(copy.body);
    for (const Mate& mate : symmetry.mates)
      trials.scatterings.push_back(
          {transform.device_grid(), to_grid_of(transform, symmetry, mate, copy.pose.rotation),
           shift_of(symmetry, mate, copy.pose.centre), static_cast<float>(std::sqrt(copy.quality.fraction)),
           static_cast<float>(error_exponent * square(copy.quality.rmsd))});
  }
  return trials;
}

}  // namespace harker::place
