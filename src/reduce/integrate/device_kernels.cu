#include "reduce/integrate/device_kernels.hpp"

#include "compute/launch.hpp"
#include "compute/team_lanes.hpp"
// After the lanes that it is written in.
#include "reduce/integrate/box_lanes.hpp"

// The card runs the very functions that the CPU does. The host executor is linked to the CPU's copies.
#ifdef __CUDA_ARCH__
#include "reduce/geometry/optics.cpp"
#include "reduce/geometry/predict.cpp"
#include "reduce/integrate/background.cpp"
#include "reduce/integrate/measure.cpp"
#include "reduce/integrate/profile.cpp"
#include "reduce/integrate/rocking_curve.cpp"
#include "reduce/integrate/shoebox.cpp"
#include "reduce/spots/ring_shapes.cpp"
#endif

namespace harker {
namespace {

struct SearchColumn {
  BoxSearch search;
  ReflectionModel model;
  std::uint32_t* starts;
  Shoebox* boxes;

  HARKER_HOST_DEVICE void operator()(std::size_t column) const {
    std::uint32_t count = 0;
    search.search_column(model, column, [&](const Shoebox& box) {
      if (boxes != nullptr) boxes[starts[column] + count] = box;
      ++count;
    });
    if (boxes == nullptr) starts[column] = count;
  }
};

struct CutBox {
  BoxGrid grid;
  Optics optics;
  FrameBatch frames;

  HARKER_HOST_DEVICE void operator()(Team<warp_size> team) const {
    const int begin = std::max(grid.spans[team.index()].begin, frames.first);
    const int end = std::min(grid.spans[team.index()].end, frames.first + frames.count);
    if (begin >= end || grid.boxes[team.index()].lattice != 0) return;
    const Shoebox box = grid.boxes[team.index()];
    const PixelPair first = optics.panels[box.panel].panel.first_px;
    const PixelPair size = optics.panels[box.panel].panel.size_px;
    team.each(box.width * box.height, [&](int i) {
      const int x = box.left + i % box.width;
      const int y = box.top + i / box.width;
      const bool on_panel =
          x >= first[0] && x < first[0] + size[0] && y >= first[1] && y < first[1] + size[1];
      for (int frame = begin; frame < end; ++frame)
        box.slice(frame)[i] = on_panel ? frames.frame(frame - frames.first)[y * frames.width + x] : -1;
    });
  }
};

template <typename Result>
struct MeasureBox {
  BoxTasks work;
  Result* results;

  HARKER_HOST_DEVICE void operator()(team_lanes::LaneTeam team) const {
    const BoxTask task = work.tasks[team.index()];
    Workspace space(work.workspace + task.offset);
    const auto fit = [](const BoxModel& box, const Foreground& room) {
      return team_lanes::fit_in_lanes(box, room);
    };
    Result result;
    BoxMeter(work.grid.boxes[task.box], space)
        .measure(work.grid, work.model, work.usable_frames, fit, result);
    team.once([&] { results[task.result] = result; });
  }
};

}  // namespace

void search_columns(Device& device, const BoxSearch& search, const ReflectionModel& model,
                    std::uint32_t* starts, Shoebox* boxes) {
  for_each_item(device, search.walk.column_count(), SearchColumn{search, model, starts, boxes});
}

void cut_boxes(Device& device, const BoxGrid& grid, const Optics& optics, const FrameBatch& frames) {
  for_each_team<warp_size>(device, grid.boxes.size(), 0, CutBox{grid, optics, frames});
}

void measure_boxes(Device& device, const BoxTasks& work, Counts* results) {
  for_each_team<most_lanes>(device, work.tasks.size(), 0, MeasureBox<Counts>{work, results});
}

void measure_boxes(Device& device, const BoxTasks& work, BoxSums* results) {
  for_each_team<most_lanes>(device, work.tasks.size(), 0, MeasureBox<BoxSums>{work, results});
}

}  // namespace harker
