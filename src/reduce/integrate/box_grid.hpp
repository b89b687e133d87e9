#pragma once

#include <algorithm>
#include <span>

#include "reduce/integrate/shoebox.hpp"

namespace harker {

/// The shoeboxes around one block of frames, in the order of a grid on the detector, which makes neighbours
/// cheap to find. It owns nothing.
struct BoxGrid {
  static constexpr int cell_px = 16;

  int columns = 0;
  int rows = 0;
  FrameSpan block;
  std::span<const Shoebox> boxes;
  std::span<const FrameSpan> spans;  ///< the boxes' frames again, packed for scanning
  std::span<const std::uint32_t> cell_starts;

  [[nodiscard]] HARKER_HOST_DEVICE int column_of(int x) const {
    return std::clamp(x / cell_px, 0, columns - 1);
  }
  [[nodiscard]] HARKER_HOST_DEVICE int row_of(int y) const { return std::clamp(y / cell_px, 0, rows - 1); }

  /// Whether the box is to be measured and has its last frame in this block.
  [[nodiscard]] bool ends_here(const Shoebox& box) const {
    return box.lattice == 0 && box.frames.end > block.begin && box.frames.end <= block.end;
  }

  /// Calls `visit` for the other boxes that share a frame with `box` and whose foreground may reach into it.
  template <typename Visit>
  HARKER_HOST_DEVICE void for_each_neighbour(const Shoebox& box, const Visit& visit) const {
    const int reach_x = box.width / 2;
    const int reach_y = box.height / 2;
    for (int row = row_of(box.top - reach_y); row <= row_of(box.top + box.height + reach_y); ++row) {
      const std::size_t end = cell_starts[row * columns + column_of(box.left + box.width + reach_x) + 1];
      for (std::size_t i = cell_starts[row * columns + column_of(box.left - reach_x)]; i < end; ++i)
        if (spans[i].begin < box.frames.end && box.frames.begin < spans[i].end && &boxes[i] != &box)
          visit(boxes[i]);
    }
  }
};

}  // namespace harker
