#pragma once

#include <cstdint>

#include "reduce/integrate/profile.hpp"
#include "reduce/spots/powder_rings.hpp"

namespace harker {

/// Where a reflection is expected, and how large.
struct Footprint {
  Eigen::Vector3f centre;
  Eigen::Matrix3f covariance;
  float correction = 1;  ///< turns counts into intensity
  int zone = 0;

  [[nodiscard]] float sigma(int axis) const { return std::sqrt(covariance(axis, axis)); }
  /// The frames that its foreground reaches, inside the sweep or not.
  [[nodiscard]] FrameSpan frames(float sigmas = foreground_sigmas) const {
    return {static_cast<int>(std::floor(centre.z() - sigmas * sigma(2))),
            static_cast<int>(std::floor(centre.z() + sigmas * sigma(2))) + 1};
  }
};

/// The pixels around one reflection: its foreground, and a rim that is both background and room for the
/// prediction to move.
struct Shoebox {
  /// Rows are copied this many pixels at a time.
  static constexpr int copy_width = 8;

  ReflectionKey key;
  int lattice =
      0;  ///< only the main one, 0, is measured; the others' boxes hold no pixels and are just in the way
  Footprint footprint;
  int panel = 0;
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;
  FrameSpan frames;
  std::int32_t* pixels = nullptr;

  /// Leaves room for the last row's copy to run over, since frames are cut on different threads.
  [[nodiscard]] int slice_size() const { return width * height + (-width & (copy_width - 1)); }
  [[nodiscard]] std::int32_t* slice(int frame) const {
    return pixels + std::ptrdiff_t{1} * (frame - frames.begin) * slice_size();
  }
  /// Whether the box still holds the part of the sweep that its footprint needs.
  [[nodiscard]] bool holds_footprint(int frame_count) const;
};

/// What stays the same along a sweep.
struct Scene {
  double d_min = 0;
  /// Each turns the main lattice's reciprocal basis into that of another crystal, which moves with it.
  std::vector<Matrix3> extra_lattices;
  PowderRings rings;
};

/// A reflection of any lattice.
using BoxName = std::pair<int, ReflectionKey>;

/// Geometry and profile together: all that is needed to say where a reflection lies.
class ReflectionModel {
 public:
  ReflectionModel(Lattice lattice, ProfileModel profile, const Scene& scene);

  [[nodiscard]] std::optional<Passage> passage(const Shoebox& box) const;
  [[nodiscard]] Footprint footprint(const Passage& passage) const;
  /// An empty box for every reflection that reaches these frames, except those in the sorted list `known`.
  [[nodiscard]] std::vector<std::vector<Shoebox>> boxes_for(FrameSpan frames,
                                                            std::span<const BoxName> known) const;

  [[nodiscard]] const Scene& scene() const { return *scene_; }
  [[nodiscard]] const Sweep& sweep() const { return lattice_.sweep; }
  [[nodiscard]] const Diffractometer& diffractometer() const { return diffractometer_; }
  [[nodiscard]] const ProfileModel& profile() const { return profile_; }

 private:
  [[nodiscard]] Matrix3 basis_of(int lattice) const;
  [[nodiscard]] std::optional<Shoebox> box_for(int lattice, const Prediction& prediction,
                                               FrameSpan frames) const;

  Lattice lattice_;
  Diffractometer diffractometer_;
  ProfileModel profile_;
  const Scene* scene_;
};

}  // namespace harker
