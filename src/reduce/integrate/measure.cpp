#include "reduce/integrate/measure.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace harker {
namespace {

using Eigen::Matrix2f;
using Eigen::Vector2f;

/// With less than this seen, an intensity would be mostly the model's.
constexpr float least_fraction = 0.6F;

Ellipse ellipse_of(const Vector2f& centre, const Matrix2f& covariance) {
  const Matrix2f inverse = covariance.inverse();
  return {centre.x(), centre.y(), inverse(0, 0), inverse(0, 1), inverse(1, 1)};
}

Ellipse outline_in(const Shoebox& box, const Footprint& footprint) {
  return ellipse_of(footprint.centre.head<2>() - Vector2f(box.left, box.top),
                    footprint.covariance.topLeftCorner<2, 2>());
}

/// Sums over a reflection's counts, about its predicted centre. Frames are counted from the middle of the one
/// that holds that centre.
struct Moments {
  double counts = 0;
  Vector3 first = Vector3::Zero();
  Matrix3 second = Matrix3::Zero();
  Vector3 background_leverage = Vector3::Zero();  ///< sum of the squared offsets of the pixels
};

Moments moments_of_slice(const Foreground& foreground, std::size_t slice, double z) {
  const Eigen::Map<const Eigen::ArrayXf> signal(&foreground.signal[slice * foreground.stride],
                                                foreground.count);
  const Eigen::Map<const Eigen::ArrayXf> x(foreground.dx.data(), foreground.count);
  const Eigen::Map<const Eigen::ArrayXf> y(foreground.dy.data(), foreground.count);
  Moments sums{signal.sum()};
  sums.first = {(signal * x).sum(), (signal * y).sum(), sums.counts * z};
  const double xy = (signal * x * y).sum();
  sums.second.topLeftCorner<2, 2>() << (signal * x * x).sum(), xy, xy, (signal * y * y).sum();
  sums.second.row(2) = sums.second.col(2) = sums.first * z;
  sums.background_leverage = {x.square().sum(), y.square().sum(), foreground.count * z * z};
  return sums;
}

/// The mean frame of a reflection's counts moves in steps where frames are wider than the rocking curve.
/// Returns its expected value, counted as in Moments, and its slope by the true centre.
std::pair<double, double> expected_mean_frame(const Footprint& footprint) {
  const double centre = footprint.centre.z();
  const double sigma = footprint.sigma(2);
  const double home = std::floor(centre);
  if (sigma > 0.5) return {centre - home - 0.5, 1};
  double mean = 0;
  double slope = 0;
  for (int edge = -1; edge <= 2; ++edge) {
    const double distance = std::abs(home + edge - centre) / sigma;
    mean += (edge > 0 ? 0.5 : -0.5) * std::erfc(distance / std::numbers::sqrt2);
    slope += std::exp(-distance * distance / 2) / (sigma * std::sqrt(2 * pi));
  }
  return {mean, std::max(slope, 0.05)};
}

Spot centroid_of(const Moments& sums, const Footprint& footprint, double noise) {
  Spot spot{.centre = sums.first / sums.counts, .counts = sums.counts};
  spot.spread = (sums.second.diagonal() / sums.counts - spot.centre.cwiseAbs2()).cwiseMax(0);
  spot.variance = spot.spread / sums.counts + noise * sums.background_leverage / square(sums.counts);
  constexpr double rocking_model_error = 0.02;
  const auto [expected, slope] = expected_mean_frame(footprint);
  spot.centre.z() = (spot.centre.z() - expected) / slope;
  spot.variance.z() = (spot.variance.z() + square(rocking_model_error)) / square(slope);
  spot.centre += footprint.centre.cast<double>();
  return spot;
}

}  // namespace

/// Lists the neighbours that share the box's pixels. One that is better told apart by angle costs frames
/// instead; returns those that are left.
FrameSpan BoxMeter::find_neighbours(const Shoebox& box) {
  const Footprint& own = box.footprint;
  const FrameSpan reached = own.frames();
  FrameSpan frames{std::max(box.frames.begin, reached.begin), std::min(box.frames.end, reached.end)};
  neighbours_.clear();
  store_.for_each_neighbour(box, [&](const Shoebox& neighbour) {
    const Footprint& other = neighbour.footprint;
    const Eigen::Vector3f apart = other.centre - own.centre;
    if (std::abs(apart.x()) > box.width / 2.0F + foreground_sigmas * other.sigma(0) ||
        std::abs(apart.y()) > box.height / 2.0F + foreground_sigmas * other.sigma(1))
      return;
    const float on_detector =
        apart.head<2>().dot(own.covariance.topLeftCorner<2, 2>().inverse() * apart.head<2>());
    const float in_angle = square(apart.z()) / (own.covariance(2, 2) + 1.0F / 4);
    // Another lattice's spot may be far the stronger, and then even its flank spoils the measurement.
    constexpr float overlap_sigmas = 4.5F;
    if (neighbour.lattice != 0 && on_detector + in_angle < square(overlap_sigmas)) frames = {};
    if (on_detector > std::min(in_angle, square(1.5F * foreground_sigmas))) {
      neighbours_.push_back(outline_in(box, other));
      return;
    }
    const auto between = static_cast<int>(std::lround(own.centre.z() + apart.z() / 2));
    if (apart.z() > 0)
      frames.end = std::min(frames.end, between);
    else
      frames.begin = std::max(frames.begin, between);
  });
  return frames;
}

BoxFit BoxMeter::fit(const Shoebox& box) {
  const Footprint& footprint = box.footprint;
  const Mixture& mixture = model_.profile().mixtures[footprint.zone];
  const FrameSpan frames = find_neighbours(box);
  // As the crystal turns, the spot slides by this much for each standard deviation of the angle.
  const float sigma = footprint.sigma(2);
  const Vector2f slide = footprint.covariance.col(2).head<2>() / sigma;
  slices_.clear();
  rocking_.clear();
  frame_share_ = 0;
  for (int frame = frames.begin; frame < frames.end; ++frame) {
    if (usable_frames_[frame] == 0) continue;
    const RockingShare share = rocking_share(footprint.centre.z(), sigma, frame);
    const Eigen::Vector3f mix = mixture.transpose() * share.shares;
    const Matrix2f covariance =
        footprint.covariance.topLeftCorner<2, 2>() - (1 - share.variance) * slide * slide.transpose();
    slices_.push_back(
        {box.slice(frame), ellipse_of(share.mean * slide, covariance), {mix[0], mix[1], mix[2]}});
    rocking_.emplace_back(frame, share);
    frame_share_ += mix.sum();
  }
  frame_share_ = std::min(frame_share_ / mixture.sum(), 1.0F);
  const Ellipse outline = outline_in(box, footprint);
  const bool centre_inside =
      outline.x > 1 && outline.x < box.width - 1.0F && outline.y > 1 && outline.y < box.height - 1.0F;
  if (!(frame_share_ >= least_fraction) || !centre_inside) return {};
  const Detector& detector = model_.sweep().detector;
  const bool on_ring =
      model_.scene().rings.shape_over(box.panel, {box.left, box.top}, {box.width, box.height}, rings_);
  rings_.resize(on_ring ? rings_.size() + widest_vector : 0);
  const PixelNoise noise{static_cast<float>(detector.gain), static_cast<float>(detector.pedestal)};
  return fit_box({box.width, box.height, detector.saturation, noise, outline, neighbours_, slices_, rings_},
                 foreground_);
}

Counts BoxMeter::measure(const Shoebox& box) {
  const BoxFit result = fit(box);
  const float fraction = frame_share_ * result.pixel_share;
  if (!result.valid || fraction < least_fraction) return {};
  // The sum has more noise and the fit has the profile's error; this is their best linear combination.
  constexpr float profile_error = 0.04F;
  const float extra_noise =
      std::max(result.summed_variance / square(fraction) - result.fitted_variance, 1e-3F);
  const float misfit = square(profile_error * std::max(result.fitted, 0.0F));
  const float to_sum = misfit / (misfit + extra_noise);
  const float value = std::lerp(result.fitted, result.summed / fraction, to_sum);
  constexpr float error_of_unseen_part = 0.25F;
  // A variance that is estimated from next to no counts is too often too small; this adds up to one count.
  const auto one_count = static_cast<float>(square(model_.sweep().detector.gain));
  return {value,
          result.fitted_variance + square(one_count) / (one_count + result.fitted_variance) +
              square(to_sum) * extra_noise + square(error_of_unseen_part * (1 - fraction) * value),
          fraction, result.fitted / std::sqrt(result.fitted_variance)};
}

void BoxMeter::add_shape_evidence(ProfileEvidence& evidence) const {
  evidence.overlaps.setZero();
  evidence.projections.setZero();
  for (std::size_t slice = 0; slice < slices_.size(); ++slice) {
    const SliceProducts products = slice_products(foreground_, slice);
    const Vector3 shares = rocking_[slice].second.shares.cast<double>();
    for (int a = 0; a < width_count; ++a) {
      evidence.projections.segment<rocking_count>(a * rocking_count) += products.signal[a] * shares;
      for (int b = 0; b < width_count; ++b)
        evidence.overlaps.block<rocking_count, rocking_count>(a * rocking_count, b * rocking_count) +=
            products.gaussians[a][b] * shares * shares.transpose();
    }
  }
}

std::optional<Reference> BoxMeter::study(const Shoebox& box) {
  const BoxFit result = fit(box);
  const std::optional<Passage> passage = model_.passage(box);
  // A zinger or another lattice's spot makes the sum and the fit disagree far beyond any error of the
  // profile.
  const double counts = result.summed / frame_share_;
  if (!result.valid || !passage || result.pixel_share < 0.985F || counts < 0.25 * result.fitted ||
      counts > 4 * result.fitted)
    return {};

  const Footprint& footprint = box.footprint;
  const double home = std::floor(footprint.centre.z());
  Moments sums;
  for (std::size_t slice = 0; slice < slices_.size(); ++slice) {
    const Moments part = moments_of_slice(foreground_, slice, rocking_[slice].first - home);
    sums = {sums.counts + part.counts, sums.first + part.first, sums.second + part.second,
            sums.background_leverage + part.background_leverage};
  }
  // Frames that were not seen are filled in from the model.
  const FrameSpan reached = footprint.frames();
  for (int frame = reached.begin; frame < reached.end; ++frame) {
    if (std::ranges::binary_search(rocking_, frame, {}, &std::pair<int, RockingShare>::first)) continue;
    const RockingShare share = rocking_share(footprint.centre.z(), footprint.sigma(2), frame);
    const double missed = counts * share.nominal();
    Vector3 offset = (footprint.covariance.col(2) * share.mean / footprint.sigma(2)).cast<double>();
    offset.z() = frame - home;
    sums.counts += missed;
    sums.first += missed * offset;
    sums.second.topLeftCorner<2, 2>() += missed * footprint.covariance.topLeftCorner<2, 2>().cast<double>();
    sums.second.row(2) += missed * offset.z() * offset.transpose();
    sums.second.col(2) = sums.second.row(2);
  }

  // Very strong reflections count no more than strong ones. The weight must not depend on the summed counts.
  Reference reference{{centroid_of(sums, footprint, result.noise), box.key},
                      {footprint.zone, sums.counts,
                       1 / (result.fitted * (1 + 100 * result.fitted_variance / square(result.fitted))),
                       blur_effects(model_.diffractometer(), *passage), sums.second}};
  // Averaged over where the centre lies in its frame, this is the rocking curve's own variance at any frame
  // width.
  reference.evidence.moments(2, 2) += 2 * (home + 0.5 - footprint.centre.z()) * sums.first.z();
  add_shape_evidence(reference.evidence);
  return reference;
}

}  // namespace harker
