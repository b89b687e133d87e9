#include "solve/scattering/solvent_mask.hpp"

#include <gemmi/solmask.hpp>
#include <map>
#include <ranges>

#include "base/units.hpp"
#include "compute/parallel.hpp"
#include "solve/scattering/symmetric_waves.hpp"

namespace harker {
namespace {

using Word = std::uint64_t;

constexpr double spacing = 0.63;
constexpr double probe_radius = 1.0;
constexpr double shrink_radius = 0.8;

/// The mask is transformed in blocks of 2 x 2 x 2 points, which still sample this resolution.
constexpr double solvent_d_min = 2.7;

/// Clears the bits from `begin` up to `end`.
void clear_bits(Word* row, int begin, int end) {
  for (; begin < end; begin = (begin | 63) + 1)
    row[begin >> 6] &= ~((~Word{0} >> std::max(0, 64 - (end - begin))) << (begin & 63));
}

/// Moves each bit of a periodic row one place up or down.
void rotate(std::span<Word> row, int size, bool up) {
  const int top = (size - 1) % 64;
  if (up) {
    Word carry = row.back() >> top;
    for (Word& word : row) word = (word << 1) | std::exchange(carry, word >> 63);
    row.back() &= ~Word{0} >> (63 - top);
  } else {
    Word carry = row.front() << 63 >> (63 - top);
    for (Word& word : std::views::reverse(row)) word = (word >> 1) | std::exchange(carry, word << 63);
  }
}

int floor_of(float x) { return static_cast<int>(x + 1024) - 1024; }

/// In grid steps, but for the radius.
struct Ball {
  float u, v, w;
  float radius2;
};

}  // namespace

SolventMask::SolventMask(std::span<const Scatterer> atoms, const gemmi::UnitCell& cell,
                         const gemmi::SpaceGroup& group)
    : cell_(cell), size_(grid_size(cell, 2 * spacing)) {
  for (int& points : size_) points *= 2;
  const gemmi::Mat33 step =
      cell.orth.mat.multiply_by_diagonal({1.0 / size_[0], 1.0 / size_[1], 1.0 / size_[2]});
  metric_ = gemmi::SMat33<double>{1, 1, 1, 0, 0, 0}.transformed_by<double>(step.transpose());
  words_ = (size_[0] + 63) / 64;
  bits_.assign(std::size_t{1} * words_ * size_[1] * size_[2], ~Word{0});
  remove_atoms(atoms, group);

  grow();
}

void SolventMask::remove_atoms(std::span<const Scatterer> atoms, const gemmi::SpaceGroup& group) {
  const auto [nu, nv, nw] = size_;
  std::vector<std::vector<Ball>> by_plane(nw);
  double widest = 0;
  for (const gemmi::Op& op : group.operations()) {
    const gemmi::Transform to_image =
        gemmi::Transform{gemmi::rot_as_mat33(op), gemmi::tran_as_vec3(op)}.combine(cell_.frac);
    for (const Scatterer& atom : atoms) {
      if (atom.occupancy <= 0 || gemmi::is_hydrogen(atom.element)) continue;
      const gemmi::Fractional x = gemmi::Fractional(to_image.apply(atom.position)).wrap_to_unit();
      const double radius = gemmi::refmac_radius_for_bulk_solvent(atom.element) + probe_radius;
      const int plane = static_cast<int>(x.z * nw);
      by_plane[plane % nw].push_back({static_cast<float>(x.x * nu), static_cast<float>(x.y * nv),
                                      static_cast<float>(x.z * nw - plane),
                                      static_cast<float>(square(radius))});
      widest = std::max(widest, radius);
    }
  }
  // Completing the squares: r^2 = uu (du + a dv + b dw)^2 + vv (dv + c dw)^2 + ww dw^2.
  const auto uu = static_cast<float>(metric_.u11);
  const auto a = static_cast<float>(metric_.u12 / uu);
  const auto b = static_cast<float>(metric_.u13 / uu);
  const auto vv = static_cast<float>(metric_.u22 - uu * a * a);
  const auto c = static_cast<float>((metric_.u23 - uu * a * b) / vv);
  const auto ww = static_cast<float>(metric_.u33 - uu * b * b - vv * c * c);
  const int reach = static_cast<int>(widest / std::sqrt(ww)) + 1;
  parallel_for(nw, [&, per_uu = 1 / uu, per_vv = 1 / vv](std::size_t plane) {
    const int w = static_cast<int>(plane);
    for (int v = 0; v < nv; ++v) clear_bits(row(v, w), nu, 64 * words_);
    for (int offset = -reach; offset <= reach; ++offset) {
      for (const Ball& ball : by_plane[wrapped(w - offset, nw)]) {
        const float dw = static_cast<float>(offset) - ball.w;
        const float room = ball.radius2 - ww * dw * dw;
        if (room <= 0) continue;
        const float middle_v = ball.v - c * dw;
        const float half_v = std::sqrt(room * per_vv);
        for (int v = floor_of(middle_v - half_v) + 1, last = floor_of(middle_v + half_v); v <= last; ++v) {
          const float middle = ball.u - a * (static_cast<float>(v) - ball.v) - b * dw;
          const float half =
              std::sqrt(std::max(0.0F, room - vv * square(static_cast<float>(v) - middle_v)) * per_uu);
          const int first = floor_of(middle - half) + 1;
          const int begin = wrapped(first, nu);
          const int end = begin + floor_of(middle + half) + 1 - first;
          Word* bits = row(wrapped(v, nv), w);
          clear_bits(bits, begin, std::min(end, nu));
          if (end > nu) clear_bits(bits, 0, std::min(end - nu, nu));
        }
      }
    }
  });
}

void SolventMask::grow() {
  const auto [nu, nv, nw] = size_;
  const int reach = static_cast<int>(shrink_radius * std::max({nu * cell_.ar, nv * cell_.br, nw * cell_.cr}));
  std::map<int, std::vector<std::pair<int, int>>> stencil;  // by the offset along u
  for (int du = -reach; du <= reach; ++du)
    for (int dv = -reach; dv <= reach; ++dv)
      for (int dw = -reach; dw <= reach; ++dw)
        if (metric_.r_u_r(gemmi::Vec3(du, dv, dw)) <= square(shrink_radius)) stencil[du].emplace_back(dv, dw);

  std::vector<Word> grown(bits_.size());
  parallel_for(nw, [&](std::size_t plane) {
    const int w = static_cast<int>(plane);
    std::vector<Word> sum(words_);
    for (int v = 0; v < nv; ++v) {
      for (const auto& [du, rows] : stencil) {
        for (const auto& [dv, dw] : rows) {
          const Word* bits = row(wrapped(v - dv, nv), wrapped(w - dw, nw));
          for (int i = 0; i < words_; ++i) sum[i] |= bits[i];
        }
        for (int step = 0; step < std::abs(du); ++step) rotate(sum, nu, du > 0);
        for (int i = 0; i < words_; ++i) grown[(v + plane * nv) * words_ + i] |= std::exchange(sum[i], 0);
      }
    }
  });
  bits_ = std::move(grown);
}

std::vector<Complex> SolventMask::structure_factors(std::span<const gemmi::Miller> indices) const {
  FourierGrid blocks({size_[0] / 2, size_[1] / 2, size_[2] / 2});
  parallel_for(blocks.size()[2], [&](std::size_t plane) {
    const int w = static_cast<int>(plane);
    for (int v = 0; v < blocks.size()[1]; ++v) {
      for (int word = 0; word < words_; ++word) {
        // Four bits hold the count of each even block, and of each odd one.
        constexpr Word lowest = 0x1111111111111111;
        Word even = 0;
        Word odd = 0;
        for (int corner = 0; corner < 4; ++corner) {
          const Word bits = row(2 * v + corner % 2, 2 * w + corner / 2)[word];
          even += (bits & lowest) + ((bits >> 1) & lowest);
          odd += ((bits >> 2) & lowest) + ((bits >> 3) & lowest);
        }
        for (float* out = blocks.row(v, w) + 32 * word; (even | odd) != 0; even >>= 4, odd >>= 4) {
          *out++ = static_cast<float>(even & 15);
          *out++ = static_cast<float>(odd & 15);
        }
      }
    }
  });
  const auto in_range = [&](const gemmi::Miller& hkl) {
    return cell_.calculate_1_d2(hkl) <= 1 / square(solvent_d_min) && 4 * std::abs(hkl[0]) < size_[0] &&
           4 * std::abs(hkl[1]) < size_[1] && 4 * std::abs(hkl[2]) < size_[2];
  };
  blocks.to_coefficients({cell_.get_hkl_limits(solvent_d_min)});

  // Summing a pair of points multiplies each wave by 1 + exp(-2 pi i h / n), which is undone here.
  std::array<std::vector<Complex>, 3> undo;
  for (int i = 0; i < 3; ++i)
    for (int h = -size_[i] / 4; h <= size_[i] / 4; ++h)
      undo[i].emplace_back(2 * std::cbrt(cell_.volume) / size_[i] /
                           (1.0 + std::polar(1.0, -2 * pi * h / size_[i])));
  std::vector<Complex> f(indices.size());
  for (std::size_t j = 0; j < f.size(); ++j) {
    if (!in_range(indices[j])) continue;
    f[j] = blocks.coefficient(indices[j]);
    for (int i = 0; i < 3; ++i) f[j] *= undo[i][indices[j][i] + size_[i] / 4];
  }
  return f;
}

}  // namespace harker
