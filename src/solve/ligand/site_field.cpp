#include "solve/ligand/site_field.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "compute/parallel.hpp"
#include "solve/restraints/neighbours.hpp"

namespace harker {
namespace {

constexpr float spacing = 0.45F;
constexpr float widest_reach = 22;
/// Density above this counts only in part, so that a water or an ion beside a weak blob cannot outbid it.
constexpr float full_value = 1.5F;
constexpr float excess_share = 0.25F;
/// An atom that lies this deep in another loses all it could gain. It loses no more, since a ligand may be
/// bonded to the model, or push a side chain aside.
constexpr float fatal_overlap = 0.8F;
constexpr std::size_t most_seats = 80;
constexpr float least_seat_value = 0.5F;
constexpr float seat_spacing = 1.2F;

float least_distance_to(gemmi::El element) {
  return gemmi::is_metal(element) ? 1.8F : element == gemmi::El::C ? 3.0F : 2.5F;
}

}  // namespace

SiteField::SiteField(const DensityMap& difference, const Blob& blob, std::span<const Scatterer> atoms,
                     const gemmi::SpaceGroup& group, float length) {
  // The blob may show one end of the ligand alone, or hold more than the ligand.
  const auto blob_radius = static_cast<float>(std::cbrt(blob.volume));
  const float reach = std::min(widest_reach, 0.75F * length + blob_radius + 2);
  half_ = static_cast<int>(reach / spacing);
  side_ = 2 * half_ + 1;
  values_.resize(point_count({side_, side_, side_}));
  std::vector<float> penalties(values_.size());
  const NeighbourGrid grid(atoms, difference.cell, group, std::numbers::sqrt3 * reach);
  for (const Neighbour& near : grid.near(blob.centre)) {
    const gemmi::Vec3f offset = in_float(near.position - blob.centre);
    // A partly occupied atom may make way.
    if (atoms[near.atom].occupancy > 0.9F)
      keep_out({offset.x, offset.y, offset.z}, least_distance_to(atoms[near.atom].element), penalties);
  }
  parallel_chunks(values_.size(), 4096, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      const Eigen::Vector3f x = point_of(i);
      values_[i] = static_cast<float>(difference.at(blob.centre + gemmi::Position(x[0], x[1], x[2])));
    }
  });
  const float seat_reach = length / 3 + blob_radius;
  const std::vector<std::size_t> highest = highest_points(seat_reach);
  // The blob was outlined in a blurred map. Its atoms lie in the higher half of that volume.
  const auto core = std::span(highest).first(
      std::min(highest.size(), static_cast<std::size_t>(blob.volume / (2 * spacing * square(spacing)))));
  auto height = static_cast<float>(difference.rms);
  for (const std::size_t i : core)
    height += (values_[i] - static_cast<float>(difference.rms)) / static_cast<float>(core.size());
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const float value = values_[i] / height;
    values_[i] = std::min(value, std::lerp(full_value, value, excess_share)) - penalties[i];
  }
  find_seats(seat_reach);
}

Eigen::Vector3f SiteField::point_of(std::size_t index) const {
  const auto i = static_cast<int>(index);
  return spacing * (Eigen::Array3i(i % side_, i / side_ % side_, i / side_ / side_) - half_).cast<float>();
}

void SiteField::keep_out(const Eigen::Vector3f& centre, float radius, std::vector<float>& penalties) const {
  const Eigen::Array3i from = (((centre.array() - radius) / spacing).ceil().cast<int>() + half_).max(0);
  const Eigen::Array3i to =
      (((centre.array() + radius) / spacing).floor().cast<int>() + half_).min(side_ - 1);
  for (int w = from[2]; w <= to[2]; ++w) {
    for (int v = from[1]; v <= to[1]; ++v) {
      for (int u = from[0]; u <= to[0]; ++u) {
        const Eigen::Vector3f point = spacing * (Eigen::Array3i(u, v, w) - half_).cast<float>();
        const float depth = std::clamp((radius - (point - centre).norm()) / fatal_overlap, 0.0F, 1.0F);
        float& penalty = penalties[u + side_ * (v + side_ * w)];
        penalty = std::max(penalty, square(depth));
      }
    }
  }
}

std::vector<std::size_t> SiteField::highest_points(float reach) const {
  std::vector<std::size_t> high;
  for (std::size_t i = 0; i < values_.size(); ++i)
    if (values_[i] > 0 && point_of(i).norm() < reach) high.push_back(i);
  std::ranges::stable_sort(high, std::greater{}, [&](std::size_t i) { return values_[i]; });
  return high;
}

void SiteField::find_seats(float reach) {
  const std::vector<std::size_t> high = highest_points(reach);
  for (std::size_t n = 0;
       n < high.size() && values_[high[n]] > least_seat_value && seats_.size() < most_seats; ++n) {
    const Eigen::Vector3f point = point_of(high[n]);
    if (std::ranges::none_of(seats_, [&](const auto& seat) { return (seat - point).norm() < seat_spacing; }))
      seats_.push_back(point);
  }
  if (seats_.empty()) seats_.emplace_back(0, 0, 0);
}

SiteField::Sample SiteField::at(const Eigen::Vector3f& point) const {
  const Eigen::Array3f steps = point.array() * (1 / spacing) + static_cast<float>(half_);
  if (!((steps >= 0).all() && (steps < static_cast<float>(side_ - 1)).all())) return {};
  const Eigen::Array3i node = steps.cast<int>();
  const Eigen::Array3f t = steps - node.cast<float>();
  const float* near = &values_[node[0] + side_ * (node[1] + side_ * node[2])];
  const float* far = near + side_ * side_;
  const Eigen::Array4f low(near[0], near[side_], far[0], far[side_]);
  const Eigen::Array4f rise = Eigen::Array4f(near[1], near[side_ + 1], far[1], far[side_ + 1]) - low;
  const Eigen::Array4f edges = low + t[0] * rise;
  const Eigen::Array4f along_v(1 - t[1], t[1], 1 - t[1], t[1]);
  const Eigen::Array4f along_w(1 - t[2], 1 - t[2], t[2], t[2]);
  return {(edges * along_v * along_w).sum(),
          Eigen::Vector3f((rise * along_v * along_w).sum(),
                          (edges * Eigen::Array4f(-1, 1, -1, 1) * along_w).sum(),
                          (edges * along_v * Eigen::Array4f(-1, -1, 1, 1)).sum()) *
              (1 / spacing)};
}

}  // namespace harker
