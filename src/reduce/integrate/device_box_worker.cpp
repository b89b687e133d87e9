#include "compute/scan.hpp"
#include "reduce/integrate/box_worker.hpp"
#include "reduce/integrate/device_kernels.hpp"

namespace harker {
namespace {

/// Copies what a view's spans point to onto a device, and points them there. The copies last until `clear`.
class Uploads {
 public:
  explicit Uploads(Device& device) : device_(device) {}

  void clear() { arrays_.clear(); }
  template <typename... T>
  void move(std::span<const T>&... spans) {
    ((spans = {reinterpret_cast<const T*>(arrays_.emplace_back(device_, std::as_bytes(spans)).data()),
               spans.size()}),
     ...);
  }

 private:
  Device& device_;
  std::vector<DeviceArray<std::byte>> arrays_;
};

class DeviceBoxWorker : public BoxWorker {
 public:
  DeviceBoxWorker(const FrameReader& reader, const Sweep& sweep)
      : device_(*reader.device),
        frames_(reader, sweep.first_number),
        model_copies_(device_),
        grid_copies_(device_),
        workspace_(device_) {}

  void use(const ReflectionModel& model) override {
    work_.model = model;
    Scene& scene = work_.model.scene;
    model_copies_.clear();
    model_copies_.move(work_.model.optics.panels, scene.extra_lattices, scene.rocking, scene.rings.rings,
                       scene.rings.excess, scene.rings.to_laboratory);
  }

  void use(const BoxGrid& grid) override {
    work_.grid = grid;
    host_boxes_ = grid.boxes;
    grid_copies_.clear();
    grid_copies_.move(work_.grid.boxes, work_.grid.spans, work_.grid.cell_starts);
  }

  void find_boxes(const BoxSearch& host_search, std::vector<std::vector<Shoebox>>& lists) override {
    BoxSearch search = host_search;
    Uploads copies(device_);
    copies.move(search.known);
    DeviceArray<std::uint32_t> starts(device_, search.walk.column_count() + 1);
    starts.set_to_zero();
    search_columns(device_, search, work_.model, starts.data(), nullptr);
    exclusive_scan(device_, starts.span());
    std::uint32_t count = 0;
    starts.download({&count, 1}, starts.size() - 1);
    if (count == 0) return;
    const DeviceArray<Shoebox> boxes(device_, count);
    search_columns(device_, search, work_.model, starts.data(), boxes.data());
    lists.push_back(boxes.download());
  }

  std::shared_ptr<std::int32_t[]> allocate_pixels(std::size_t count) override {
    const auto array = std::make_shared<DeviceArray<std::int32_t>>(device_, count);
    return {array, array->data()};
  }

  void cut(std::vector<char>& usable) override {
    const FrameSpan block = work_.grid.block;
    frames_.for_each_batch(
        block.begin, block.end, usable, DeviceFrames::ReadAhead::Yes,
        [&](const FrameBatch& frames) { cut_boxes(device_, work_.grid, work_.model.optics, frames); });
  }

  std::vector<Counts> measure(std::span<const std::uint32_t> chosen, std::span<const char> usable) override {
    return measure_each<Counts>(chosen, usable);
  }
  std::vector<BoxSums> study(std::span<const std::uint32_t> chosen, std::span<const char> usable) override {
    return measure_each<BoxSums>(chosen, usable);
  }

 private:
  /// A launch lasts as long as its largest box, so those that span many frames go first.
  [[nodiscard]] std::vector<BoxTask> plan_tasks(std::span<const std::uint32_t> chosen) const {
    constexpr int many_frames = 16;
    const std::size_t most_bytes = std::min(device_.total_memory() / 16, std::size_t{2} << 30);
    std::vector<BoxTask> tasks;
    tasks.reserve(chosen.size());
    std::size_t bytes = 0;
    for (const bool long_ones : {true, false})
      for (std::uint32_t i = 0; i < chosen.size(); ++i) {
        const Shoebox& box = host_boxes_[chosen[i]];
        if ((box.frames.size() >= many_frames) != long_ones) continue;
        if (bytes >= most_bytes) bytes = 0;
        tasks.push_back({chosen[i], i, static_cast<std::uint32_t>(bytes)});
        bytes += BoxMeter::bytes_for(box);
      }
    return tasks;
  }

  template <typename Result>
  std::vector<Result> measure_each(std::span<const std::uint32_t> chosen, std::span<const char> usable) {
    const DeviceArray<char> usable_frames(device_, usable);
    const DeviceArray<Result> results(device_, chosen.size());
    work_.usable_frames = usable_frames.data();
    const std::vector<BoxTask> tasks = plan_tasks(chosen);
    const DeviceArray<BoxTask> device_tasks(device_, tasks);
    // A launch ends where the offsets start again.
    for (std::size_t first = 0, end = 0; first < tasks.size(); first = end) {
      for (++end; end < tasks.size() && tasks[end].offset != 0;) ++end;
      workspace_.resize(tasks[end - 1].offset + BoxMeter::bytes_for(host_boxes_[tasks[end - 1].box]));
      work_.tasks = device_tasks.span().subspan(first, end - first);
      work_.workspace = workspace_.data();
      measure_boxes(device_, work_, results.data());
    }
    return results.download();
  }

  Device& device_;
  DeviceFrames frames_;
  BoxTasks work_;
  std::span<const Shoebox> host_boxes_;
  Uploads model_copies_;
  Uploads grid_copies_;
  DeviceArray<std::byte> workspace_;
};

}  // namespace

std::unique_ptr<BoxWorker> device_box_worker(const FrameReader& reader, const Sweep& sweep) {
  return std::make_unique<DeviceBoxWorker>(reader, sweep);
}

}  // namespace harker
