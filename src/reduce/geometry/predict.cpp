#include "reduce/geometry/predict.hpp"

#include <algorithm>
#include <cmath>

#include "base/units.hpp"

namespace harker {
namespace {

/// Values of l between `low` and `high`; empty if low > high.
struct Interval {
  double low = 1;
  double high = 0;
};

/// Where |start + l * step| is at most `radius`.
HARKER_HOST_DEVICE Interval inside_sphere(const Vector3& start, const Vector3& step, double radius) {
  const double middle = -start.dot(step) / step.squaredNorm();
  const double half_squared = square(middle) - (start.squaredNorm() - square(radius)) / step.squaredNorm();
  if (half_squared < 0 || radius < 0) return {};
  return {middle - std::sqrt(half_squared), middle + std::sqrt(half_squared)};
}

}  // namespace

ColumnWalk::ColumnWalk(const Lattice& lattice, FrameSpan frames, double d_min, EwaldThickness thickness)
    : basis_(lattice.reciprocal_basis),
      longest_(1 / d_min),
      middle_frame_((frames.begin + frames.end) / 2.0),
      half_window_(frames.size() * lattice.sweep.step / 2),
      thickness_(thickness),
      radius_(1 / lattice.sweep.wavelength) {
  const Sweep& sweep = lattice.sweep;
  const Matrix3 direct_basis = basis_.inverse();
  for (int i = 0; i < 2; ++i) limits_[i] = static_cast<int>(direct_basis.row(i).norm() * longest_);
  const auto beam_at = [&](double frame) -> Vector3 {
    return rotation_about(sweep.axis, -sweep.angle_at(frame)) * Vector3(0, 0, radius_);
  };
  middle_beam_ = beam_at(middle_frame_);
  beam_at_ = {beam_at(frames.begin), beam_at(frames.end)};
  turning_at_ = {beam_at_[0].cross(sweep.axis), beam_at_[1].cross(sweep.axis)};
}

HARKER_HOST_DEVICE ColumnWalk::Runs ColumnWalk::runs_of(int h, int k) const {
  const double shell = longest_ * (half_window_ + thickness_.per_length) + thickness_.constant;
  const Vector3 start = h * basis_.col(0) + k * basis_.col(1);
  const Interval in_range = inside_sphere(start, basis_.col(2), longest_);
  if (in_range.low > in_range.high) return {};
  const Interval outer = inside_sphere(start + middle_beam_, basis_.col(2), radius_ + shell);
  const Interval inner = inside_sphere(start + middle_beam_, basis_.col(2), radius_ - shell);
  return {static_cast<int>(std::ceil(std::max(in_range.low, outer.low))),
          static_cast<int>(std::floor(std::min(in_range.high, outer.high))),
          static_cast<int>(std::floor(inner.low)) + 1, static_cast<int>(std::ceil(inner.high))};
}

HARKER_HOST_DEVICE bool ColumnWalk::comes_near(const Vector3& point) const {
  // (|ray|^2 - |beam|^2) / 2 is the distance from the sphere times its radius.
  const double length_squared = point.squaredNorm();
  const double length = std::sqrt(length_squared);
  const double at_start = length_squared / 2 + point.dot(beam_at_[0]);
  const double at_end = length_squared / 2 + point.dot(beam_at_[1]);
  const double sagitta = square(half_window_) / 2;
  const double reach = radius_ * (thickness_.constant + length * (thickness_.per_length + sagitta));
  return std::min(at_start, at_end) <= reach && std::max(at_start, at_end) >= -reach;
}

HARKER_HOST_DEVICE std::optional<Passage> ColumnWalk::passage_of(const Optics& optics, const Vector3& point,
                                                                 Side side) const {
  const int sign = static_cast<int>(side);
  if (sign * point.dot(turning_at_[0]) > 0 && sign * point.dot(turning_at_[1]) > 0) return {};
  std::optional<Passage> passage = optics.passage(point, side, middle_frame_);
  if (!passage || !passage->on_panel || std::abs(optics.zeta(passage->ray)) < least_zeta) return {};
  return passage;
}

}  // namespace harker
