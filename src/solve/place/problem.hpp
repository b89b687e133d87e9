#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "solve/place/body.hpp"
#include "solve/place/device_kernels.hpp"
#include "solve/place/envelope.hpp"
#include "solve/place/molecular_transform.hpp"
#include "solve/place/reflections.hpp"
#include "solve/place/symmetry.hpp"

namespace harker::place {

/// What stays the same throughout a search. Any thread may use it.
class Problem {
 public:
  /// With a device, the heavy sums run there.
  Problem(Reflections observations, std::vector<Symmetry> candidates, std::vector<Body> pieces,
          Device* accelerator = nullptr);
  /// The bodies of `other` against reflections of the same resolution.
  Problem(const Problem& other, Reflections observations, std::vector<Symmetry> candidates);

  const Reflections reflections;
  const std::vector<Symmetry> groups;  ///< of one point group
  const std::vector<Body> bodies;
  Device* const device;

  /// Reflections in the device's memory.
  [[nodiscard]] Scene scene(Range range) const;

  // Made on first use.
  [[nodiscard]] const MolecularTransform& transform(std::size_t body) const { return *made(body).transform; }
  [[nodiscard]] const Envelope& envelope(std::size_t body) const { return *made(body).envelope; }

 private:
  struct Made {
    std::once_flag once;
    std::optional<MolecularTransform> transform;
    std::optional<Envelope> envelope;
  };

  [[nodiscard]] const Made& made(std::size_t body) const;

  std::shared_ptr<std::vector<Made>> made_;
  std::optional<DeviceArray<float>> columns_;
};

/// How well a body stands for its part of the crystal.
struct Quality {
  double fraction = 1;  ///< of the asymmetric unit's scattering
  double rmsd = 1;      ///< A
};

/// How like the truth a model is taken to be, before anything is known.
struct Likeness {
  double share;  ///< of its scattering that is anywhere near the right place
  double rmsd;   ///< of that share, A
};

inline constexpr Likeness close_model{0.8, 0.7};

/// What speaks for one copy, with all others in place.
struct Evidence {
  double rotation_z = NAN;  ///< of its orientation in the rotation function
  double z = 0;  ///< standard deviations above random positions, or orientations if all positions are alike
  double gain = 0;    ///< of log-likelihood
  double chance = 0;  ///< see chance_gain

  /// The log odds against chance, by the z alone.
  [[nodiscard]] double log_odds() const { return z * std::abs(z) / 2 - chance; }
};

/// The find of a part that was given in place. It comes first, and never moves.
inline constexpr int fixed_find = -1;

struct Copy {
  std::size_t body = 0;
  Pose pose;
  Quality quality;
  double clash = 0;  ///< see clash_of
  int find = 0;      ///< the copies that one search placed together share this
  Evidence evidence;
  /// Its z beside the copies before it. Later ones were chosen to suit it, which raises the z of a wrong copy
  /// too.
  double z_when_found = 0;
};

struct Solution {
  std::size_t group = 0;
  std::vector<Copy> copies;
  double llg = 0;
};

/// The index at which a find starts, or would. Copies are in the order of their finds.
inline std::size_t first_of_find(const Solution& solution, int find) {
  return std::ranges::count_if(solution.copies, [&](const Copy& copy) { return copy.find < find; });
}

}  // namespace harker::place
