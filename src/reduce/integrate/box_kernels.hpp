#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "reduce/integrate/background.hpp"

namespace harker {

/// The foreground reaches this many standard deviations from a reflection's centre, on the detector and in
/// angle.
inline constexpr float foreground_sigmas = 4;

/// In elements.
inline constexpr int widest_vector = 16;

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

struct BoxModel {
  int width = 0;
  int height = 0;
  std::int32_t saturation = 0;
  PixelNoise noise;
  Ellipse outline;  ///< over all frames; relative to the box's corner, like the neighbours
  std::span<const Ellipse> neighbours;
  std::span<const Slice> slices;
  std::span<const float>
      rings;  ///< the powder rings' shape, with room for a vector beyond; empty if none crosses
};

/// A box's foreground, packed. Arrays with an element for each pixel of each slice have `stride` between
/// slices, and hold zeros for pixels that cannot be used and for padding.
struct Foreground {
  int count = 0;
  int stride = 0;
  std::vector<std::int32_t> index;  ///< in the slice; its complement for a pixel that cannot be used
  std::vector<float> dx;            ///< from the reflection's centre
  std::vector<float> dy;
  std::vector<float> rings;
  std::vector<float> signal;   ///< counts less background
  std::vector<float> profile;  ///< expected share of the reflection
  std::vector<float> widest;   ///< the widest Gaussian, not normalised; unusable pixels included
  std::vector<Widths> norms;   ///< for each slice, 1 / the sum of each Gaussian
  std::vector<std::int32_t> background_sums;
  std::vector<float> background_rings;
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
BoxFit fit_box(const BoxModel& box, Foreground& foreground);

/// Sums over a slice's usable pixels of products with its normalised Gaussians.
struct SliceProducts {
  std::array<Widths, width_count> gaussians{};
  Widths signal{};
};

/// For the box that fit_box last packed into `foreground`.
SliceProducts slice_products(const Foreground& foreground, std::size_t slice);

}  // namespace harker
