#pragma once

#include <memory>
#include <span>
#include <vector>

#include "crystal/frames.hpp"
#include "reduce/integrate/shoebox.hpp"

namespace harker {

/// The shoeboxes around one block of frames, and the memory for their pixels, which is reused from block to
/// block. Boxes are kept in the order of a grid on the detector, which makes neighbours cheap to find.
class BoxStore {
 public:
  explicit BoxStore(PixelPair size_px);

  /// Opens a box for each reflection that first shows in `block`, in place of any that an earlier call for
  /// this block opened. Boxes that ended just before stay, without pixels, as neighbours.
  void open(FrameSpan block, const ReflectionModel& model);
  /// Decodes the block's frames into the boxes, and clears `usable` for those that cannot be read.
  void cut(const FrameReader& reader, const Sweep& sweep, std::vector<char>& usable);
  /// Moves the footprints to where a newer model expects them. Returns the share that no longer fit their
  /// box.
  double update(const ReflectionModel& model);

  [[nodiscard]] std::span<const Shoebox> boxes() const { return boxes_; }
  /// Whether the box is to be measured and has its last frame in this block.
  [[nodiscard]] bool ends_here(const Shoebox& box) const {
    return box.lattice == 0 && box.frames.end > block_.begin && box.frames.end <= block_.end;
  }

  /// Calls `visit` for the other boxes that share a frame with `box` and whose foreground may reach into it.
  template <typename Visit>
  void for_each_neighbour(const Shoebox& box, const Visit& visit) const {
    const int reach_x = box.width / 2;
    const int reach_y = box.height / 2;
    for (int row = row_of(box.top - reach_y); row <= row_of(box.top + box.height + reach_y); ++row) {
      const std::size_t end = cell_starts_[row * columns_ + column_of(box.left + box.width + reach_x) + 1];
      for (std::size_t i = cell_starts_[row * columns_ + column_of(box.left - reach_x)]; i < end; ++i)
        if (spans_[i].begin < box.frames.end && box.frames.begin < spans_[i].end && &boxes_[i] != &box)
          visit(boxes_[i]);
    }
  }

 private:
  static constexpr int cell_px = 16;

  struct Arena {
    std::unique_ptr<std::int32_t[]> pixels;
    std::size_t size = 0;
    FrameSpan in_use;
  };

  [[nodiscard]] int column_of(int x) const { return std::clamp(x / cell_px, 0, columns_ - 1); }
  [[nodiscard]] int row_of(int y) const { return std::clamp(y / cell_px, 0, rows_ - 1); }
  void sort_into_grid(const std::vector<std::vector<Shoebox>>& lists);
  void give_pixels(bool to_boxes_that_end_here);

  int columns_;
  int rows_;
  FrameSpan block_;
  std::vector<Shoebox> boxes_;
  std::vector<FrameSpan> spans_;  ///< the boxes' frames again, packed for scanning
  std::vector<std::uint32_t> cell_starts_;
  std::vector<Arena> arenas_;
};

}  // namespace harker
