#include "solve/restraints/neighbours.hpp"

#include <numeric>

#include "compute/fft.hpp"

namespace harker {

NeighbourGrid::NeighbourGrid(std::span<const Scatterer> atoms, const gemmi::UnitCell& cell,
                             const gemmi::SpaceGroup& group, double radius)
    : cell_(cell), radius_(radius) {
  const std::array thickness{1 / cell.ar, 1 / cell.br, 1 / cell.cr};
  for (int i = 0; i < 3; ++i) {
    // Narrower bins would cost more to keep than they save.
    constexpr double narrowest = 4;
    bins_[i] = std::max(1, static_cast<int>(thickness[i] / std::max(radius, narrowest)));
    reach_[i] = static_cast<int>(std::ceil(radius * bins_[i] / thickness[i]));
  }
  for (const Scatterer& atom : atoms) positions_.push_back(atom.position);

  std::vector<std::pair<int, Entry>> binned;
  starts_.resize(std::size_t{1} * bins_[0] * bins_[1] * bins_[2] + 1);
  for (const gemmi::Op& op : group.operations()) {
    const gemmi::Transform to_image =
        gemmi::Transform{gemmi::rot_as_mat33(op), gemmi::tran_as_vec3(op)}.combine(cell.frac);
    for (int atom = 0; atom < std::ssize(atoms); ++atom) {
      const gemmi::Fractional x = gemmi::Fractional(to_image.apply(positions_[atom])).wrap_to_unit();
      int bin = 0;
      for (int i = 2; i >= 0; --i)
        bin = bin * bins_[i] + std::min(bins_[i] - 1, static_cast<int>(x.at(i) * bins_[i]));
      binned.emplace_back(bin,
                          Entry{in_float(cell.orthogonalize(x)), atom, static_cast<int>(rotations_.size())});
      ++starts_[bin];
    }
    rotations_.push_back(rotations_.empty() ? gemmi::Mat33() : cell.orth.mat.multiply(to_image.mat));
  }
  std::inclusive_scan(starts_.begin(), starts_.end(), starts_.begin());
  entries_.resize(binned.size());
  for (const auto& [bin, entry] : binned) entries_[--starts_[bin]] = entry;
}

std::vector<Neighbour> NeighbourGrid::near(const gemmi::Position& point, int first_atom) const {
  const gemmi::Fractional x = cell_.fractionalize(point);
  std::array<int, 3> centre{};
  for (int i = 0; i < 3; ++i) centre[i] = static_cast<int>(std::floor(x.at(i) * bins_[i]));
  const auto radius2 = static_cast<float>(radius_ * radius_);
  std::vector<Neighbour> found;
  found.reserve(32);
  const auto search = [&](std::size_t first_bin, int count, const gemmi::Fractional& cell_origin) {
    const gemmi::Position origin = cell_.orthogonalize(cell_origin);
    const gemmi::Vec3f inside = in_float(point - origin);
    for (std::size_t i = starts_[first_bin]; i < starts_[first_bin + count]; ++i) {
      const Entry& entry = entries_[i];
      const float distance2 = entry.position.dist_sq(inside);
      if (distance2 > radius2 || entry.atom < first_atom) continue;
      const gemmi::Position position = origin + in_double(entry.position);
      gemmi::Vec3 shift = gemmi::Vec3(position) - rotations_[entry.rotation].multiply(positions_[entry.atom]);
      if (entry.rotation == 0 && shift.length_sq() < 1) shift = {};
      found.push_back({entry.atom, {entry.rotation, in_float(shift)}, position, std::sqrt(distance2)});
    }
  };
  for (int w = centre[2] - reach_[2]; w <= centre[2] + reach_[2]; ++w) {
    const int bin_w = wrapped(w, bins_[2]);
    for (int v = centre[1] - reach_[1]; v <= centre[1] + reach_[1]; ++v) {
      const int bin_v = wrapped(v, bins_[1]);
      for (int u = centre[0] - reach_[0], count = 0; u <= centre[0] + reach_[0]; u += count) {
        const int bin_u = wrapped(u, bins_[0]);
        count = std::min(centre[0] + reach_[0] + 1 - u, bins_[0] - bin_u);
        search(bin_u + bins_[0] * (bin_v + std::size_t{1} * bins_[1] * bin_w), count,
               {1.0 * (u - bin_u) / bins_[0], 1.0 * (v - bin_v) / bins_[1], 1.0 * (w - bin_w) / bins_[2]});
      }
    }
  }
  return found;
}

}  // namespace harker
