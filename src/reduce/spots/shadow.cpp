#include "reduce/spots/shadow.hpp"

#include <algorithm>
#include <cmath>

#include "compute/parallel.hpp"
#include "reduce/geometry/diffractometer.hpp"

namespace harker {
namespace {

constexpr double ring_width = 0.004;  // 1/A

struct Cell {
  float counts = 0;
  float exposure = 0;  ///< valid pixels times the polarisation factor
  int ring = 0;
};

/// The summed background in square cells, large enough to hold counts that can be judged.
struct CellGrid {
  int side = 0;
  int columns = 0;
  int rows = 0;
  std::vector<Cell> cells;

  /// Calls `visit` with the index of a cell and of those around it.
  template <typename Visit>
  void around(int column, int row, const Visit& visit) const {
    for (int y = std::max(0, row - 1); y < std::min(rows, row + 2); ++y)
      for (int x = std::max(0, column - 1); x < std::min(columns, column + 2); ++x) visit(y * columns + x);
  }
};

CellGrid make_cells(const Survey& survey, const Sweep& sweep) {
  constexpr double cell_mm = 0.5;
  const auto [width, height] = sweep.detector.size_px;
  const int side = std::max(3, static_cast<int>(cell_mm / sweep.detector.panels.front().fast.norm()));
  CellGrid grid{side, (width + side - 1) / side, (height + side - 1) / side};
  grid.cells.resize(std::size_t{1} * grid.columns * grid.rows);
  Sweep without_parallax = sweep;
  without_parallax.detector.thickness_mm = 0;
  const Diffractometer diffractometer(without_parallax);
  parallel_for(grid.rows, [&](std::size_t row) {
    const int top = static_cast<int>(row) * side;
    for (int column = 0; column < grid.columns; ++column) {
      std::int64_t counts = 0;
      int valid = 0;
      for (int y = top; y < std::min(height, top + side); ++y)
        for (int x = column * side; x < std::min(width, (column + 1) * side); ++x) {
          const std::int32_t sum = survey.background[y * width + x];
          counts += std::max(sum, 0);
          valid += sum >= 0 ? 1 : 0;
        }
      const Vector3 ray = diffractometer.ray_to({(column + 0.5) * side, top + 0.5 * side});
      const double above_pedestal =
          static_cast<double>(counts) - sweep.detector.pedestal * valid * survey.frames_read;
      grid.cells[row * grid.columns + column] = {
          static_cast<float>(above_pedestal / sweep.detector.gain),
          static_cast<float>(valid * diffractometer.polarisation(ray)),
          static_cast<int>((ray - diffractometer.beam()).norm() / ring_width)};
    }
  });
  return grid;
}

/// Counts per unit of exposure where there is no shadow, for each ring.
std::vector<float> lit_levels(const CellGrid& grid) {
  std::vector<std::vector<float>> rings(std::ranges::max(grid.cells, {}, &Cell::ring).ring + 1);
  for (const Cell& cell : grid.cells)
    if (cell.exposure > 0) rings[cell.ring].push_back(cell.counts / cell.exposure);
  std::vector<float> levels(rings.size());
  parallel_for(rings.size(), [&](std::size_t ring) {
    std::vector<float>& values = rings[ring];
    if (values.empty()) return;
    std::ranges::nth_element(values, values.begin() + std::ssize(values) / 2);
    levels[ring] = values[values.size() / 2];
  });

  // The innermost rings lie wholly in shadow. Scatter only grows towards the beam, so they would be at least
  // as bright as the rings from 20 to 10 A.
  const std::size_t inner = std::min(levels.size(), static_cast<std::size_t>(1 / 20.0 / ring_width));
  std::vector<float> outside(levels.begin() + inner, levels.begin() + std::min(levels.size(), 2 * inner));
  if (outside.empty()) return levels;
  std::ranges::sort(outside);
  for (std::size_t ring = 0; ring < inner; ++ring)
    levels[ring] = std::max(levels[ring], outside[outside.size() / 2]);

  // A narrow powder ring fills only part of its ring, so the level is the lowest among neighbours.
  std::vector<float> lowest = levels;
  for (std::size_t ring = inner + 1; ring + 1 < levels.size(); ++ring)
    lowest[ring] = std::min({levels[ring - 1], levels[ring], levels[ring + 1]});
  return lowest;
}

}  // namespace

std::vector<PixelMask::Run> find_shadows(const Survey& survey, const Sweep& sweep) {
  constexpr float darkest_lit = 0.55F;  // share of the ring's level
  constexpr float sure_sigmas = 3;
  const CellGrid grid = make_cells(survey, sweep);
  const std::vector<float> levels = lit_levels(grid);
  const auto lit_limit = [&](const Cell& cell) { return darkest_lit * levels[cell.ring] * cell.exposure; };

  std::vector<char> shaded(grid.cells.size());
  for (int row = 0; row < grid.rows; ++row)
    for (int column = 0; column < grid.columns; ++column) {
      const Cell& cell = grid.cells[row * grid.columns + column];
      if (!(cell.counts < lit_limit(cell))) continue;
      // At low counts one dark cell proves nothing, but its neighbourhood can.
      float counts = 0;
      float limit = 0;
      grid.around(column, row,
                  [&](int i) { counts += grid.cells[i].counts, limit += lit_limit(grid.cells[i]); });
      const auto surely_dark = [](float seen, float least) {
        return seen < least - sure_sigmas * std::sqrt(least);
      };
      if (surely_dark(cell.counts, lit_limit(cell)) || surely_dark(counts, limit))
        grid.around(column, row, [&](int i) { shaded[i] = 1; });
    }

  const auto [width, height] = sweep.detector.size_px;
  std::vector<PixelMask::Run> runs;
  for (int i = 0; i < std::ssize(shaded); ++i) {
    if (shaded[i] == 0) continue;
    const std::size_t left = i % grid.columns * grid.side;
    const std::size_t right = std::min<std::size_t>(width, left + grid.side);
    const int top = i / grid.columns * grid.side;
    for (int y = top; y < std::min(height, top + grid.side); ++y)
      runs.push_back({y * width + left, y * width + right});
  }
  return runs;
}

}  // namespace harker
