#pragma once

#include <memory>
#include <vector>

#include "crystal/frames.hpp"
#include "reduce/integrate/measure.hpp"

namespace harker {

/// Does what integration does to every reflection or pixel, and holds the pixels. There is one for the CPU
/// and one for a device; they differ in their loops alone.
class BoxWorker {
 public:
  virtual ~BoxWorker() = default;

  /// Both must stay valid until they are replaced, which has to follow any change to them.
  virtual void use(const ReflectionModel& model) = 0;
  virtual void use(const BoxGrid& grid) = 0;

  /// Appends lists of boxes, in the order of their columns.
  virtual void find_boxes(const BoxSearch& search, std::vector<std::vector<Shoebox>>& lists) = 0;
  virtual std::shared_ptr<std::int32_t[]> allocate_pixels(std::size_t count) = 0;
  /// Decodes the block's frames into the boxes, and clears `usable` for those that cannot be read.
  virtual void cut(std::vector<char>& usable) = 0;

  /// For the boxes with these places in the grid.
  virtual std::vector<Counts> measure(std::span<const std::uint32_t> chosen,
                                      std::span<const char> usable) = 0;
  virtual std::vector<BoxSums> study(std::span<const std::uint32_t> chosen, std::span<const char> usable) = 0;
};

std::unique_ptr<BoxWorker> cpu_box_worker(const FrameReader& reader, const Sweep& sweep);
/// On the reader's device.
std::unique_ptr<BoxWorker> device_box_worker(const FrameReader& reader, const Sweep& sweep);

}  // namespace harker
