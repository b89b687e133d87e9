#include "reduce/integrate/box_store.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "compute/parallel.hpp"

namespace harker {
namespace {

/// One box's rectangle on one frame.
struct Cut {
  std::int32_t* pixels = nullptr;
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;
  int stride = 0;
  bool clipped = false;  ///< by the panel's edge, so that it is narrower than its box
};

/// What lies off the panel is marked invalid at once.
Cut plan_cut(const Shoebox& box, int frame, const Panel& panel) {
  const int left = std::max(box.left, panel.first_px[0]);
  const int top = std::max(box.top, panel.first_px[1]);
  const int width = std::min(box.left + box.width, panel.first_px[0] + panel.size_px[0]) - left;
  const int height = std::min(box.top + box.height, panel.first_px[1] + panel.size_px[1]) - top;
  const bool clipped = width < box.width || height < box.height;
  if (clipped) std::fill_n(box.slice(frame), box.slice_size(), -1);
  return {box.slice(frame) + (top - box.top) * box.width + (left - box.left),
          left,
          top,
          width,
          height,
          box.width,
          clipped};
}

void copy_rows(const Cut& cut, const Band& band) {
  const int first = std::max(cut.top, band.first_row);
  const int end = std::min(cut.top + cut.height, band.first_row + band.rows);
  const std::int32_t* from = band.pixels + (first - band.first_row) * band.width + cut.left;
  std::int32_t* to = cut.pixels + (first - cut.top) * cut.stride;
  for (int row = first; row < end; ++row, from += band.width, to += cut.stride) {
    if (cut.clipped) {
      std::copy_n(from, cut.width, to);
      continue;
    }
    for (int x = 0; x < cut.width; x += Shoebox::copy_width)
      std::memcpy(to + x, from + x, Shoebox::copy_width * sizeof *to);
  }
}

}  // namespace

BoxStore::BoxStore(PixelPair size_px) : columns_(size_px[0] / cell_px + 1), rows_(size_px[1] / cell_px + 1) {}

void BoxStore::open(FrameSpan block, const ReflectionModel& model) {
  block_ = block;
  double mean_length = 0;
  for (const FrameSpan& span : spans_) mean_length += span.size() / static_cast<double>(spans_.size());
  std::vector<Shoebox> kept;
  std::vector<BoxName> known;
  for (std::size_t i = 0; i < boxes_.size(); ++i) {
    if (spans_[i].begin >= block.begin || spans_[i].end <= block.begin - mean_length) continue;
    kept.push_back(boxes_[i]);
    known.emplace_back(boxes_[i].lattice, boxes_[i].key);
  }
  std::ranges::sort(known);
  std::vector<std::vector<Shoebox>> lists = model.boxes_for(block, known);
  lists.push_back(std::move(kept));
  sort_into_grid(lists);

  for (Arena& arena : arenas_)
    if (arena.in_use.end <= block.begin || arena.in_use.begin == block.begin) arena.in_use = {};
  // Apart, so that the few boxes that run on into later blocks do not pin the memory of the many that do not.
  give_pixels(true);
  give_pixels(false);
}

void BoxStore::sort_into_grid(const std::vector<std::vector<Shoebox>>& lists) {
  const auto cell_of = [&](const Shoebox& box) {
    return row_of(box.top + box.height / 2) * columns_ + column_of(box.left + box.width / 2);
  };
  cell_starts_.assign(std::size_t{1} * columns_ * rows_ + 2, 0);
  for (const auto& list : lists)
    for (const Shoebox& box : list) ++cell_starts_[cell_of(box) + 2];
  std::partial_sum(cell_starts_.begin(), cell_starts_.end(), cell_starts_.begin());
  boxes_.resize(cell_starts_.back());
  spans_.resize(cell_starts_.back());
  for (const auto& list : lists)
    for (const Shoebox& box : list) {
      const std::uint32_t place = cell_starts_[cell_of(box) + 1]++;
      boxes_[place] = box;
      spans_[place] = box.frames;
    }
}

void BoxStore::give_pixels(bool to_boxes_that_end_here) {
  const auto wants = [&](std::size_t i) {
    return spans_[i].begin >= block_.begin && (spans_[i].end <= block_.end) == to_boxes_that_end_here &&
           boxes_[i].lattice == 0;
  };
  std::size_t size = decode_slack;
  FrameSpan in_use = block_;
  for (std::size_t i = 0; i < boxes_.size(); ++i) {
    if (!wants(i)) continue;
    size += std::size_t{1} * boxes_[i].slice_size() * spans_[i].size();
    in_use.end = std::max(in_use.end, spans_[i].end);
  }
  // The smallest free arena that is large enough, else any free one made larger.
  const auto misfit = [&](const Arena& arena) {
    return std::tuple(arena.in_use.size() > 0, arena.size < size, arena.size);
  };
  auto arena = std::ranges::min_element(arenas_, {}, misfit);
  if (arena == arenas_.end() || arena->in_use.size() > 0) arena = arenas_.emplace(arenas_.end());
  if (arena->size < size) {
    arena->size = size + size / 4;
    arena->pixels = std::make_unique_for_overwrite<std::int32_t[]>(arena->size);
  }
  arena->in_use = in_use;

  std::int32_t* next = arena->pixels.get();
  for (std::size_t i = 0; i < boxes_.size(); ++i)
    if (wants(i))
      boxes_[i].pixels =
          std::exchange(next, next + std::ptrdiff_t{1} * boxes_[i].slice_size() * spans_[i].size());
}

void BoxStore::cut(const FrameReader& reader, const Sweep& sweep, std::vector<char>& usable) {
  parallel_for(block_.size(), [&](std::size_t offset) {
    const int frame = block_.begin + static_cast<int>(offset);
    if (usable[frame] == 0) return;
    thread_local std::vector<std::vector<Cut>> bands;
    bands.resize(reader.size_px[1] / FrameReader::band_rows + 1);
    for (auto& cuts : bands) cuts.clear();
    for (std::size_t i = 0; i < boxes_.size(); ++i) {
      if (static_cast<unsigned>(frame - spans_[i].begin) >= static_cast<unsigned>(spans_[i].size()) ||
          boxes_[i].lattice != 0)
        continue;
      const Cut cut = plan_cut(boxes_[i], frame, sweep.detector.panels[boxes_[i].panel]);
      for (int band = cut.top / FrameReader::band_rows; band * FrameReader::band_rows < cut.top + cut.height;
           ++band)
        bands[band].push_back(cut);
    }
    usable[frame] = static_cast<char>(reader.for_each_band(sweep.first_number + frame, [](const Band& band) {
      for (const Cut& cut : bands[band.first_row / FrameReader::band_rows]) copy_rows(cut, band);
    }));
  });
}

double BoxStore::update(const ReflectionModel& model) {
  // Boxes that were opened in an earlier block cannot be cut again, so only the new ones count.
  const Eigen::Vector2d tally =
      parallel_sum(boxes_.size(), 256, Eigen::Vector2d(0, 0), [&](Eigen::Vector2d& sum, std::size_t i) {
        Shoebox& box = boxes_[i];
        if (const std::optional<Passage> passage = model.passage(box))
          box.footprint = model.footprint(*passage);
        if (box.frames.begin >= block_.begin)
          sum += Eigen::Vector2d(box.holds_footprint(model.sweep().frame_count()) ? 0 : 1, 1);
      });
  return tally[0] / std::max(1.0, tally[1]);
}

}  // namespace harker
