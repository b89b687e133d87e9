#pragma once

#include <optional>
#include <span>

#include "reduce/integrate/box_store.hpp"

namespace harker {

/// A whole reflection's counts.
struct Counts {
  float value = 0;
  float variance = 0;
  float fraction = 0;  ///< of the reflection that was seen; 0 if it could not be measured
  float strength = 0;  ///< the fitted profile over its standard deviation
};

/// What a strong reflection teaches.
struct Reference {
  IndexedSpot centroid;
  ProfileEvidence evidence;
};

/// Measures shoeboxes that have all their pixels. One serves one thread.
class BoxMeter {
 public:
  BoxMeter(const BoxStore& store, const ReflectionModel& model, std::span<const char> usable_frames)
      : store_(store), model_(model), usable_frames_(usable_frames) {}

  /// The fitted profile for a weak reflection, passing over to the sum for a strong one.
  Counts measure(const Shoebox& box);
  /// Nothing if part of the spot is hidden, or it does not look like a reflection.
  std::optional<Reference> study(const Shoebox& box);

 private:
  FrameSpan find_neighbours(const Shoebox& box);
  BoxFit fit(const Shoebox& box);
  void add_shape_evidence(ProfileEvidence& evidence) const;

  const BoxStore& store_;
  const ReflectionModel& model_;
  std::span<const char> usable_frames_;

  // Of the last box.
  std::vector<Ellipse> neighbours_;
  std::vector<Slice> slices_;
  std::vector<float> rings_;
  std::vector<std::pair<int, RockingShare>> rocking_;  ///< for each slice, with its frame
  float frame_share_ = 0;                              ///< of the rocking curve that the slices hold
  Foreground foreground_;
};

}  // namespace harker
