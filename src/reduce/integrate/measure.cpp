#include "reduce/integrate/measure.hpp"

#include <algorithm>

#include "base/units.hpp"

// The arithmetic here is spelled out, so that it rounds alike on the CPU and on a card.

namespace harker {
namespace {

/// With less than this seen, an intensity would be mostly the model's.
constexpr float least_fraction = 0.6F;

/// Of a spot at this squared distance in standard deviations, that a profile fit picks up on its own side of
/// the boundary between the two: about exp(-d^2 / 4) / 2, for spots that are 3 or more apart.
HARKER_HOST_DEVICE float counted_share(float squared_distance) {
  return 0.17F * square(std::max(0.0F, 1 - squared_distance / square(4.5F)));
}

/// Closer than three standard deviations, two spots cannot be told apart.
constexpr float most_overlap = 0.052F;

HARKER_HOST_DEVICE Ellipse ellipse_of(float x, float y, float variance_x, float covariance,
                                      float variance_y) {
  const float scale = 1 / (variance_x * variance_y - covariance * covariance);
  return {x, y, variance_y * scale, -covariance * scale, variance_x * scale};
}

HARKER_HOST_DEVICE Ellipse outline_in(const Shoebox& box, const Footprint& footprint) {
  return ellipse_of(footprint.centre.x() - box.left, footprint.centre.y() - box.top,
                    footprint.covariance(0, 0), footprint.covariance(0, 1), footprint.covariance(1, 1));
}

HARKER_HOST_DEVICE void add_moments(BoxSums& sums, double z, double counts, std::array<double, 2> first,
                                    std::array<double, 3> second) {
  sums.counts += counts;
  for (int i = 0; i < 2; ++i) sums.first[i] += first[i], sums.second[3 + i] += first[i] * z;
  for (int i = 0; i < 3; ++i) sums.second[i] += second[i];
  sums.first[2] += counts * z;
  sums.second[5] += counts * z * z;
}

HARKER_HOST_DEVICE void add_slice(BoxSums& sums, double z, const SliceSums& slice,
                                  const RockingShare& rocking) {
  add_moments(sums, z, slice.signal, {slice.first[0], slice.first[1]},
              {slice.second[0], slice.second[1], slice.second[2]});
  for (int i = 0; i < 3; ++i) sums.leverage[i] += slice.leverage[i] * (i == 2 ? z * z : 1);
  for (int a = 0; a < BoxSums::term_count; ++a) {
    const double share = rocking.shares[a % rocking_count];
    sums.projections[a] += share * slice.projections[a / rocking_count];
    for (int b = 0; b < BoxSums::term_count; ++b)
      sums.overlaps[a][b] +=
          share * rocking.shares[b % rocking_count] * slice.overlaps[a / rocking_count][b / rocking_count];
  }
}

}  // namespace

HARKER_HOST_DEVICE BoxMeter::BoxMeter(const Shoebox& box, Workspace& space)
    : box_(box),
      neighbours_(space.take<Ellipse>(most_neighbours)),
      slices_(space.take<Slice>(box.frames.size())),
      rocking_(space.take<Rocking>(box.frames.size())),
      slice_sums_(space.take<SliceSums>(box.frames.size())),
      rings_(space.take<float>(box.width * box.height)),
      foreground_(space, box.width * box.height, box.frames.size()),
      model_{.width = box.width, .height = box.height, .outline = outline_in(box, box.footprint)} {}

std::size_t BoxMeter::bytes_for(const Shoebox& box) {
  Workspace counter(nullptr);
  const BoxMeter meter(box, counter);
  return counter.used();
}

/// Lists the neighbours that share the box's pixels. One that is better told apart by angle costs frames
/// instead; returns those that are left.
HARKER_HOST_DEVICE FrameSpan BoxMeter::find_neighbours(const BoxGrid& grid) {
  const Footprint& own = box_.footprint;
  const Ellipse& shape = model_.outline;
  const FrameSpan reached = own.frames();
  FrameSpan frames{std::max(box_.frames.begin, reached.begin), std::min(box_.frames.end, reached.end)};
  std::size_t count = 0;
  grid.for_each_neighbour(box_, [&](const Shoebox& neighbour) {
    const Footprint& other = neighbour.footprint;
    const float dx = other.centre.x() - own.centre.x();
    const float dy = other.centre.y() - own.centre.y();
    const float dz = other.centre.z() - own.centre.z();
    if (std::abs(dx) > box_.width / 2.0F + foreground_sigmas * other.sigma(0) ||
        std::abs(dy) > box_.height / 2.0F + foreground_sigmas * other.sigma(1))
      return;
    const float on_detector = shape.xx * dx * dx + 2 * shape.xy * dx * dy + shape.yy * dy * dy;
    const float in_angle = square(dz) / (own.covariance(2, 2) + 1.0F / 4);
    if (neighbour.lattice != 0) overlap_ += counted_share(on_detector + in_angle);
    if (overlap_ > most_overlap || count == most_neighbours) {
      frames = {};
    } else if (on_detector > std::min(in_angle, square(1.5F * foreground_sigmas))) {
      neighbours_[count++] = outline_in(box_, other);
    } else if (const auto between = static_cast<int>(std::lround(own.centre.z() + dz / 2)); dz > 0) {
      frames.end = std::min(frames.end, between);
    } else {
      frames.begin = std::max(frames.begin, between);
    }
  });
  model_.neighbours = {neighbours_, count};
  return frames;
}

/// False if the box cannot be measured.
HARKER_HOST_DEVICE bool BoxMeter::prepare(const BoxGrid& grid, const ReflectionModel& model,
                                          const char* usable_frames) {
  const Footprint& footprint = box_.footprint;
  const Eigen::Matrix3f& covariance = footprint.covariance;
  const Mixture& mixture = model.profile.mixtures[footprint.zone];
  const FrameSpan frames = find_neighbours(grid);
  // As the crystal turns, the spot slides by this much for each standard deviation of the angle.
  const float sigma = footprint.sigma(2);
  const float slide_x = covariance(0, 2) / sigma;
  const float slide_y = covariance(1, 2) / sigma;
  std::size_t count = 0;
  for (int frame = frames.begin; frame < frames.end; ++frame) {
    if (usable_frames[frame] == 0) continue;
    const RockingShare share = rocking_share(model.scene.rocking, footprint.centre.z(), sigma, frame);
    Widths mix{};
    for (int width = 0; width < width_count; ++width) {
      for (int i = 0; i < rocking_count; ++i) mix[width] += mixture(i, width) * share.shares[i];
      frame_share_ += mix[width];
    }
    const float unswept = 1 - share.variance;
    slices_[count] = {
        box_.slice(frame),
        ellipse_of(share.mean * slide_x, share.mean * slide_y, covariance(0, 0) - unswept * slide_x * slide_x,
                   covariance(0, 1) - unswept * slide_x * slide_y,
                   covariance(1, 1) - unswept * slide_y * slide_y),
        mix};
    rocking_[count++] = {frame, share};
  }
  float whole = 0;
  for (int i = 0; i < BoxSums::term_count; ++i) whole += mixture.data()[i];
  frame_share_ = std::min(frame_share_ / whole, 1.0F);
  const Ellipse& outline = model_.outline;
  const bool centre_inside =
      outline.x > 1 && outline.x < box_.width - 1.0F && outline.y > 1 && outline.y < box_.height - 1.0F;
  if (!(frame_share_ >= least_fraction) || !centre_inside) return false;
  model_.slices = {slices_, count};
  model_.saturation = model.scene.saturation;
  model_.noise = model.scene.noise;
  if (model.scene.rings.shape_over(box_.panel, {box_.left, box_.top}, {box_.width, box_.height}, rings_))
    model_.rings = rings_;
  return true;
}

HARKER_HOST_DEVICE Counts BoxMeter::counts_of(const BoxFit& fit) const {
  const float fraction = frame_share_ * fit.pixel_share;
  if (!fit.valid || fraction < least_fraction) return {};
  // The sum has more noise and the fit has the profile's error; this is their best linear combination.
  constexpr float profile_error = 0.04F;
  const float extra_noise = std::max(fit.summed_variance / square(fraction) - fit.fitted_variance, 1e-3F);
  const float misfit = square(profile_error * std::max(fit.fitted, 0.0F));
  const float to_sum = misfit / (misfit + extra_noise);
  const float value = fit.fitted + to_sum * (fit.summed / fraction - fit.fitted);
  constexpr float error_of_unseen_part = 0.25F;
  // A variance that is estimated from next to no counts is too often too small; this adds up to one count.
  const float one_count = square(model_.noise.gain);
  return {value,
          fit.fitted_variance + square(one_count) / (one_count + fit.fitted_variance) +
              square(to_sum) * extra_noise + square(error_of_unseen_part * (1 - fraction) * value),
          fraction, fit.fitted / std::sqrt(fit.fitted_variance), overlap_};
}

HARKER_HOST_DEVICE BoxSums BoxMeter::sums_of(const BoxFit& fit, const Scene& scene) const {
  // A zinger or another lattice's spot makes the sum and the fit disagree far beyond any error of the
  // profile.
  const double counts = fit.summed / frame_share_;
  BoxSums sums;
  if (!fit.valid || fit.pixel_share < 0.985F || overlap_ > 0 || counts < 0.25 * fit.fitted ||
      counts > 4 * fit.fitted)
    return sums;
  sums.fit = fit;
  const Footprint& footprint = box_.footprint;
  const Eigen::Matrix3f& covariance = footprint.covariance;
  const double home = std::floor(footprint.centre.z());
  const FrameSpan reached = footprint.frames();
  std::size_t slice = 0;
  for (int frame = reached.begin; frame < reached.end; ++frame) {
    if (slice < model_.slices.size() && rocking_[slice].frame == frame) {
      add_slice(sums, frame - home, slice_sums_[slice], rocking_[slice].share);
      ++slice;
      continue;
    }
    const RockingShare share = rocking_share(scene.rocking, footprint.centre.z(), footprint.sigma(2), frame);
    const double missed = counts * share.nominal();
    const double slid = missed * share.mean / footprint.sigma(2);
    add_moments(sums, frame - home, missed, {slid * covariance(0, 2), slid * covariance(1, 2)},
                {missed * covariance(0, 0), missed * covariance(0, 1), missed * covariance(1, 1)});
  }
  return sums;
}

}  // namespace harker
