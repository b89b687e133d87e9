#pragma once

#include <span>

#include "reduce/integrate/box_grid.hpp"

namespace harker {

/// A whole reflection's counts.
struct Counts {
  float value = 0;
  float variance = 0;
  float fraction = 0;  ///< of the reflection that was seen; 0 if it could not be measured
  float strength = 0;  ///< the fitted profile over its standard deviation
  float overlap = 0;   ///< share of other lattices' spots that would be counted with it
};

/// Sums over a strong reflection's counts, about its predicted centre. Frames are counted from the middle of
/// the one that holds that centre, and those that were not seen are filled in from the model.
struct BoxSums {
  static constexpr int term_count = rocking_count * width_count;

  BoxFit fit;  ///< not valid if part of the spot is hidden, or it does not look like a reflection
  double counts = 0;
  std::array<double, 3> first{};
  std::array<double, 6> second{};    ///< xx, xy, yy, xz, yz, zz
  std::array<double, 3> leverage{};  ///< the squared offsets of the pixels
  /// Of the mixture's terms with each other, and with the signal.
  std::array<std::array<double, term_count>, term_count> overlaps{};
  std::array<double, term_count> projections{};
};

/// Measures one shoebox that has all its pixels. `fit` is fit_box, or its like for a team on a card, each of
/// whose threads does the rest of the work alike.
class BoxMeter {
 public:
  HARKER_HOST_DEVICE BoxMeter(const Shoebox& box, Workspace& space);
  /// Of the workspace that a box needs.
  static std::size_t bytes_for(const Shoebox& box);

  /// The fitted profile for a weak reflection, passing over to the sum for a strong one.
  template <typename Fit>
  HARKER_HOST_DEVICE void measure(const BoxGrid& grid, const ReflectionModel& model,
                                  const char* usable_frames, const Fit& fit, Counts& result) {
    result = prepare(grid, model, usable_frames) ? counts_of(fit(model_, foreground_)) : Counts{};
  }

  template <typename Fit>
  HARKER_HOST_DEVICE void measure(const BoxGrid& grid, const ReflectionModel& model,
                                  const char* usable_frames, const Fit& fit, BoxSums& result) {
    model_.sums = slice_sums_;
    result = prepare(grid, model, usable_frames) ? sums_of(fit(model_, foreground_), model.scene) : BoxSums{};
  }

 private:
  /// A box with more is too crowded to measure.
  static constexpr int most_neighbours = 64;

  struct Rocking {
    int frame = 0;
    RockingShare share;
  };

  HARKER_HOST_DEVICE FrameSpan find_neighbours(const BoxGrid& grid);
  HARKER_HOST_DEVICE bool prepare(const BoxGrid& grid, const ReflectionModel& model,
                                  const char* usable_frames);
  [[nodiscard]] HARKER_HOST_DEVICE Counts counts_of(const BoxFit& fit) const;
  [[nodiscard]] HARKER_HOST_DEVICE BoxSums sums_of(const BoxFit& fit, const Scene& scene) const;

  const Shoebox& box_;
  Ellipse* neighbours_;
  Slice* slices_;
  Rocking* rocking_;  ///< for each slice
  SliceSums* slice_sums_;
  float* rings_;
  Foreground foreground_;
  BoxModel model_;
  float frame_share_ = 0;  ///< of the rocking curve that the slices hold
  float overlap_ = 0;
};

}  // namespace harker
