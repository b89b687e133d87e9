#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <span>

#include "base/units.hpp"
#include "compute/fft.hpp"
#include "compute/portable.hpp"

namespace harker {

/// 64 points along the first axis.
using MaskWord = std::uint64_t;

/// An atom and its probe, in grid steps but for the radius.
struct Ball {
  float u, v;
  int plane;  ///< the one below the centre
  float w;    ///< from that plane
  float radius2;
};

/// The steps that make a solvent mask of one bit a point, each for one piece of the grid. In `covered`, set
/// bits are points that solvent cannot reach.
struct MaskGrid {
  using Offset = std::array<int, 3>;

  GridSize size;
  int words;  ///< in a row
  /// The metric with its squares completed: r^2 = uu (du + a dv + b dw)^2 + vv (dv + c dw)^2 + ww dw^2.
  float uu, vv, ww, a, b, c;
  int reach;          ///< of any ball, in planes
  int island_points;  ///< the most that an island has

  [[nodiscard]] constexpr std::size_t word_count() const { return point_count({words, size[1], size[2]}); }
  [[nodiscard]] constexpr std::size_t at(int word, int v, int w) const {
    return point_index({words, size[1], size[2]}, word, v, w);
  }
  [[nodiscard]] constexpr GridSize block_size() const { return {size[0] / 2, size[1] / 2, size[2] / 2}; }

  /// Calls `cover(word, bits)` for the points of a ball that lie `offset` planes above its own.
  template <typename Cover>
  HARKER_HOST_DEVICE void cut_ball(const Ball& ball, int offset, const Cover& cover) const {
    const float dw = static_cast<float>(offset) - ball.w;
    const float room = ball.radius2 - ww * dw * dw;
    if (room <= 0) return;
    const float per_uu = 1 / uu;
    const float middle_v = ball.v - c * dw;
    const float half_v = std::sqrt(room / vv);
    const std::size_t plane = at(0, 0, ball.plane + offset);
    for (int v = floor_of(middle_v - half_v) + 1, last = floor_of(middle_v + half_v); v <= last; ++v) {
      const float middle = ball.u - a * (static_cast<float>(v) - ball.v) - b * dw;
      const float half =
          std::sqrt(std::max(0.0F, room - vv * square(static_cast<float>(v) - middle_v)) * per_uu);
      const int first = floor_of(middle - half) + 1;
      const std::size_t row = plane + wrapped(v, size[1]) * words;
      int u = wrapped(first, size[0]);
      for (int left = floor_of(middle + half) + 1 - first; left > 0;) {
        const int count = std::min(left, std::min(64 - (u & 63), size[0] - u));
        cover(row + (u >> 6), lowest_bits(count) << (u & 63));
        left -= count;
        u = u + count == size[0] ? 0 : u + count;
      }
    }
  }

  /// Calls `cover(word, bits)` for all the points of each island that starts in this word: a cavity of at
  /// most `island_points`, connected through faces, edges or corners. An island may be reported more than
  /// once.
  template <typename Cover>
  HARKER_HOST_DEVICE void find_islands(const MaskWord* covered, int word, int v, int w,
                                       const Cover& cover) const {
    const MaskWord own = open(covered, word, v, w);
    if (own == 0) return;
    MaskWord earlier = v > 0 ? open(covered, word, v - 1, w) : 0;
    for (int dv = -1; w > 0 && dv <= 1; ++dv) earlier |= open(covered, word, v + dv, w - 1);
    const MaskWord joined = widened(earlier) | (word > 0 ? open(covered, word - 1, v, w) >> 63 : 0);
    for (MaskWord rest = (own & ~joined) == 0 ? 0 : own; rest != 0;) {
      const Run run = run_at(own, lowest_set(rest), word, v, w);
      rest &= ~run.bits();
      if ((run.bits() & joined) == 0) flood(covered, run, cover);
    }
  }

  /// A word of the solvent after it has grown by `stencil`.
  [[nodiscard]] HARKER_HOST_DEVICE MaskWord grown(const MaskWord* covered, std::span<const Offset> stencil,
                                                  int word, int v, int w) const {
    const MaskWord all = valid(word);
    MaskWord solvent = open(covered, word, v, w);
    for (std::size_t i = 0; i < stencil.size() && solvent != all; ++i) {
      const MaskWord* row = covered + at(0, v + stencil[i][1], w + stencil[i][2]);
      solvent |= all & ~(stencil[i][0] == 0 ? row[word] : bits_from(row, 64 * word + stencil[i][0]));
    }
    return solvent;
  }

  /// Counts the solvent in the blocks of 2 x 2 x 2 points that a word spans. `row` is row v, w of the blocks.
  HARKER_HOST_DEVICE void count_blocks(const MaskWord* solvent, int word, int v, int w, float* row) const {
    // Four bits hold the count of each even block, and of each odd one.
    constexpr MaskWord lowest = 0x1111111111111111;
    MaskWord even = 0;
    MaskWord odd = 0;
    for (int corner = 0; corner < 4; ++corner) {
      const MaskWord bits = solvent[at(word, 2 * v + corner % 2, 2 * w + corner / 2)];
      even += (bits & lowest) + ((bits >> 1) & lowest);
      odd += ((bits >> 2) & lowest) + ((bits >> 3) & lowest);
    }
    for (int u = 32 * word; u < 32 * word + width(word) / 2; u += 2, even >>= 4, odd >>= 4) {
      row[u] = static_cast<float>(even & 15);
      row[u + 1] = static_cast<float>(odd & 15);
    }
  }

 private:
  /// Neighbouring points within one word.
  struct Run {
    std::uint16_t v, w;
    std::uint8_t word, first, length;

    [[nodiscard]] constexpr MaskWord bits() const { return lowest_bits(length) << first; }
    [[nodiscard]] constexpr bool starts_like(const Run& other) const {
      return first == other.first && v == other.v && w == other.w && word == other.word;
    }
  };

  /// A cavity of an island's volume that took more runs would be one point thick nearly everywhere.
  static constexpr int most_runs = 192;

  static constexpr int floor_of(float x) { return static_cast<int>(x + 1024) - 1024; }
  static constexpr MaskWord lowest_bits(int count) { return ~MaskWord{0} >> (64 - count); }
  static constexpr MaskWord widened(MaskWord bits) { return bits | bits << 1 | bits >> 1; }
  /// The number of bits up to the highest that is set.
  HARKER_HOST_DEVICE static int bit_width(MaskWord bits) {
#ifdef __CUDA_ARCH__
    return 64 - __clzll(static_cast<long long>(bits));
#else
    return std::bit_width(bits);
#endif
  }
  /// 64 if none is set.
  HARKER_HOST_DEVICE static int lowest_set(MaskWord bits) { return bit_width(~bits & (bits - 1)); }

  [[nodiscard]] constexpr int width(int word) const { return std::min(64, size[0] - 64 * word); }
  [[nodiscard]] constexpr MaskWord valid(int word) const { return lowest_bits(width(word)); }
  [[nodiscard]] constexpr MaskWord open(const MaskWord* covered, int word, int v, int w) const {
    return ~covered[at(word, v, w)] & valid(word);
  }

  /// 64 points of a periodic row.
  [[nodiscard]] constexpr MaskWord bits_from(const MaskWord* row, int u) const {
    MaskWord bits = 0;
    for (int done = 0; done < 64;) {
      u = wrapped(u, size[0]);
      bits |= row[u >> 6] >> (u & 63) << done;
      const int count = std::min(64 - (u & 63), size[0] - u);
      done += count;
      u += count;
    }
    return bits;
  }

  [[nodiscard]] HARKER_HOST_DEVICE Run run_at(MaskWord bits, int bit, int word, int v, int w) const {
    const int first = bit_width(~bits & lowest_bits(bit + 1));
    return {static_cast<std::uint16_t>(wrapped(v, size[1])), static_cast<std::uint16_t>(wrapped(w, size[2])),
            static_cast<std::uint8_t>(word), static_cast<std::uint8_t>(first),
            static_cast<std::uint8_t>(lowest_set(~(bits >> first)))};
  }

  /// Gives up as soon as the cavity proves too large, so no labels need be kept for the whole cell.
  template <typename Cover>
  HARKER_HOST_DEVICE void flood(const MaskWord* covered, const Run& seed, const Cover& cover) const {
    Run runs[most_runs];
    runs[0] = seed;
    int count = 1;
    int points = seed.length;
    const auto reach_into = [&](MaskWord touched, int word, int v, int w) {
      const MaskWord bits = open(covered, word, v, w);
      for (touched &= bits; touched != 0;) {
        const Run run = run_at(bits, lowest_set(touched), word, v, w);
        touched &= ~run.bits();
        int known = count - 1;
        while (known >= 0 && !runs[known].starts_like(run)) --known;
        if (known >= 0) continue;
        points += count < most_runs ? run.length : island_points;
        if (count < most_runs) runs[count++] = run;
      }
    };
    for (int next = 0; next < count; ++next) {
      const Run run = runs[next];
      const int before = wrapped(run.word - 1, words);
      for (int row = 0; row < 9; ++row) {
        const int v = run.v + row % 3 - 1;
        const int w = run.w + row / 3 - 1;
        reach_into(widened(run.bits()), run.word, v, w);
        if (run.first == 0) reach_into(MaskWord{1} << (width(before) - 1), before, v, w);
        if (run.first + run.length == width(run.word)) reach_into(1, wrapped(run.word + 1, words), v, w);
        if (points > island_points) return;
      }
    }
    for (int i = 0; i < count; ++i) cover(at(runs[i].word, runs[i].v, runs[i].w), runs[i].bits());
  }
};

}  // namespace harker
