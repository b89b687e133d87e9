#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "compute/lane_count.hpp"
#include "reduce/integrate/background.hpp"

namespace harker {

/// The foreground reaches this many standard deviations from a reflection's centre, on the detector and in
/// angle.
inline constexpr float foreground_sigmas = 4;

/// A spot on one frame is a mixture of this many concentric Gaussians, with 3, 1 and 1/2 times its variance.
inline constexpr int width_count = 3;
using Widths = std::array<float, width_count>;

/// The squared distance from (x, y) in standard deviations is xx dx^2 + 2 xy dx dy + yy dy^2.
struct Ellipse {
  float x = 0;
  float y = 0;
  float xx = 0;
  float xy = 0;
  float yy = 0;
};

/// One frame of a shoebox. Vector loads may run past its last pixel.
struct Slice {
  const std::int32_t* pixels = nullptr;
  Ellipse shape;  ///< relative to the reflection's centre
  Widths mix{};   ///< share of the whole reflection in each Gaussian
};

/// Sums over a slice's foreground. x and y are counted from the reflection's centre.
struct SliceSums {
  float signal = 0;
  std::array<float, 2> first{};     ///< of the signal times x and y
  std::array<float, 3> second{};    ///< times xx, xy and yy
  std::array<float, 3> leverage{};  ///< of xx, yy and 1
  /// Of the normalised Gaussians times each other, and times the signal.
  std::array<Widths, width_count> overlaps{};
  Widths projections{};
};

struct BoxModel {
  int width = 0;
  int height = 0;
  std::int32_t saturation = 0;
  PixelNoise noise;
  Ellipse outline;  ///< over all frames; relative to the box's corner, like the neighbours
  std::span<const Ellipse> neighbours;
  std::span<const Slice> slices;
  const float* rings =
      nullptr;  ///< the powder rings' shape, with room for a vector beyond; null if none crosses
  SliceSums* sums = nullptr;  ///< if not null, receives those of each slice
};

/// Hands out arrays from a piece of memory, or with a null one only adds up their size.
class Workspace {
 public:
  HARKER_HOST_DEVICE explicit Workspace(std::byte* memory) : memory_(memory) {}

  template <typename T>
  HARKER_HOST_DEVICE T* take(std::size_t count) {
    constexpr std::size_t vector_bytes = most_lanes * sizeof(float);
    std::byte* start = memory_ != nullptr ? memory_ + used_ : nullptr;
    used_ += (count * sizeof(T) + vector_bytes - 1) / vector_bytes * vector_bytes;
    return reinterpret_cast<T*>(start);
  }
  [[nodiscard]] HARKER_HOST_DEVICE std::size_t used() const { return used_; }

 private:
  std::byte* memory_;
  std::size_t used_ = 0;
};

/// Room to pack a box's foreground. Arrays with an element for each pixel of each slice have `stride` between
/// slices, and hold zeros for pixels that cannot be used and for padding.
struct Foreground {
  HARKER_HOST_DEVICE Foreground(Workspace& space, std::size_t area, std::size_t slices)
      : index(space.take<std::int32_t>(area + most_lanes)),
        background_sums(space.take<std::int32_t>(area + most_lanes)),
        background_rings(space.take<float>(area + most_lanes)),
        dx(space.take<float>(area)),
        dy(space.take<float>(area)),
        rings(space.take<float>(area)),
        signal(space.take<float>((area + most_lanes) * slices)),
        profile(space.take<float>((area + most_lanes) * slices)),
        widest(space.take<float>(area)) {}

  int count = 0;
  int stride = 0;
  std::int32_t* index;  ///< in the slice; its complement for a pixel that cannot be used
  std::int32_t* background_sums;
  float* background_rings;
  float* dx;  ///< from the reflection's centre
  float* dy;
  float* rings;
  float* signal;   ///< counts less background
  float* profile;  ///< expected share of the reflection
  float* widest;   ///< the current slice's widest Gaussian, not normalised; unusable pixels included
};

struct BoxFit {
  bool valid = false;     ///< false for an overload, or too few pixels
  float noise = 0;        ///< variance of the background in one pixel of one frame
  float pixel_share = 0;  ///< of the profile on these slices that falls on usable pixels
  float summed = 0;       ///< over the usable foreground
  float summed_variance = 0;
  float fitted = 0;  ///< the whole reflection
  float fitted_variance = 0;
};

/// Estimates the background, sums the foreground and fits the profile to it, by Poisson maximum likelihood.
/// A pixel belongs to the reflection whose centre is nearest in standard deviations, and is background if it
/// is in nobody's foreground. The background is a plain mean, since any robust average is biased at low
/// counts; only pixels that Poisson noise would give less than once in 100,000 are left out of it.
BoxFit fit_box(const BoxModel& box, Foreground foreground);

}  // namespace harker
