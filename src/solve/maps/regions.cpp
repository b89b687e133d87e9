#include "solve/maps/regions.hpp"

#include <algorithm>
#include <optional>

#include "compute/parallel.hpp"

namespace harker {
namespace {

/// Not wrapped.
using Point = std::array<int, 3>;

class RegionFinder {
 public:
  RegionFinder(const DensityMap& map, double level)
      : map_(map), size_(map.grid.size()), level_(level), visited_(map.grid.point_count()) {}

  /// Marks a point, and tells whether it was new.
  bool visit(const Point& p) {
    auto mark = visited_[point_index(size_, p[0], p[1], p[2])];
    const bool is_new = !mark;
    mark = true;
    return is_new;
  }

  Region grow(const Point& seed) {
    const double point_volume = map_.cell.volume / map_.grid.point_count();
    Region region;
    gemmi::Vec3 moment;
    for (std::vector<Point> waiting{seed}; !waiting.empty();) {
      const Point point = waiting.back();
      waiting.pop_back();
      const double electrons = value(point) * point_volume;
      region.points.push_back(point_index(size_, point[0], point[1], point[2]));
      region.volume += point_volume;
      region.electrons += electrons;
      moment += electrons * gemmi::Vec3(point);
      if (const std::optional<Peak> peak = peak_at(point)) region.peaks.push_back(*peak);
      for (int axis = 0; axis < 3; ++axis)
        for (const int step : {-1, 1})
          if (const Point next = moved(point, axis, step); value(next) > level_ && visit(next))
            waiting.push_back(next);
    }
    region.centre = position(moment / region.electrons);
    return region;
  }

 private:
  static Point moved(Point point, int axis, int step) {
    point[axis] += step;
    return point;
  }
  [[nodiscard]] float value(const Point& p) const {
    return map_.grid.value(wrapped(p[0], size_[0]), wrapped(p[1], size_[1]), wrapped(p[2], size_[2]));
  }
  [[nodiscard]] gemmi::Position position(const gemmi::Vec3& steps) const {
    return map_.cell.orthogonalize({steps.x / size_[0], steps.y / size_[1], steps.z / size_[2]});
  }

  /// By a parabola along each axis.
  [[nodiscard]] std::optional<Peak> peak_at(const Point& point) const {
    const double middle = value(point);
    gemmi::Vec3 steps(point);
    double height = middle;
    for (int axis = 0; axis < 3; ++axis) {
      const double before = value(moved(point, axis, -1));
      const double after = value(moved(point, axis, 1));
      if (before >= middle || after > middle) return std::nullopt;
      const double offset = (after - before) / (2 * (2 * middle - before - after));
      steps.at(axis) += offset;
      height += offset * (after - before) / 4;
    }
    return Peak{position(steps), height};
  }

  const DensityMap& map_;
  GridSize size_;
  double level_;
  std::vector<bool> visited_;
};

}  // namespace

std::vector<Region> regions_above(const DensityMap& map, double level) {
  const auto [nu, nv, nw] = map.grid.size();
  std::vector<std::vector<Point>> seeds(nw);
  parallel_for(nw, [&](std::size_t plane) {
    const int w = static_cast<int>(plane);
    for (int v = 0; v < nv; ++v) {
      const float* row = map.grid.row(v, w);
      for (int u = 0; u < nu; ++u)
        if (row[u] > level) seeds[w].push_back({u, v, w});
    }
  });
  RegionFinder finder(map, level);
  std::vector<Region> regions;
  for (const std::vector<Point>& plane : seeds)
    for (const Point& seed : plane)
      if (finder.visit(seed)) regions.push_back(finder.grow(seed));
  return regions;
}

}  // namespace harker
