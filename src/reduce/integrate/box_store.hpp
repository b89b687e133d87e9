#pragma once

#include <memory>
#include <span>
#include <vector>

#include "reduce/integrate/box_worker.hpp"

namespace harker {

/// Owns the grid of shoeboxes and the memory for their pixels, which is reused from block to block, and keeps
/// a worker's view of them up to date.
class BoxStore {
 public:
  BoxStore(PixelPair size_px, BoxWorker& worker);

  /// Opens a box for each reflection that first shows in `block`, in place of any that an earlier call for
  /// this block opened. Boxes that ended just before stay, without pixels, as neighbours.
  void open(FrameSpan block, const ReflectionModel& model, const Sweep& sweep);
  /// Moves the footprints to where a newer model expects them. Returns the share that no longer fit their
  /// box.
  double update(const ReflectionModel& model);

  [[nodiscard]] std::span<const Shoebox> boxes() const { return boxes_; }
  /// The places of the boxes that are to be measured in this block.
  [[nodiscard]] std::span<const std::uint32_t> finished() const { return finished_; }

 private:
  struct Arena {
    std::shared_ptr<std::int32_t[]> pixels;
    std::size_t size = 0;
    FrameSpan in_use;
  };

  void sort_into_grid(const std::vector<std::vector<Shoebox>>& lists);
  void give_pixels(bool to_boxes_that_end_here);

  BoxWorker& worker_;
  BoxGrid grid_;
  std::vector<Shoebox> boxes_;
  std::vector<FrameSpan> spans_;
  std::vector<std::uint32_t> cell_starts_;
  std::vector<std::uint32_t> finished_;
  std::vector<Arena> arenas_;
};

}  // namespace harker
