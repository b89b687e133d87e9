#include "solve/scattering/cloud_transform.hpp"

#include "compute/parallel.hpp"
#include "solve/scattering/cloud_maker.hpp"
#include "solve/scattering/gaussian_kernels.hpp"

namespace harker {
namespace {

std::vector<std::uint8_t> rows_touched(std::span<const Cloud> clouds, const GridSize& size) {
  std::vector<std::uint8_t> used(std::size_t{1} * size[1] * size[2]);
  for (const Cloud& cloud : clouds) {
    const int start = wrapped(cloud.first[1], size[1]);
    const int count = std::clamp(cloud.last[1] - cloud.first[1] + 1, 0, size[1]);
    const int before_end = std::min(count, size[1] - start);
    for (int w = cloud.first[2]; w <= cloud.last[2]; ++w) {
      std::uint8_t* plane = &used[wrapped(w, size[2]) * size[1]];
      std::fill_n(plane + start, before_end, 1);
      std::fill_n(plane, count - before_end, 1);
    }
  }
  return used;
}

/// One worker fills one plane, in the order of the atoms, so the sums do not depend on the thread count.
void spread(std::span<const Cloud> clouds, std::span<const std::uint8_t> used_rows, FourierGrid& grid) {
  const int planes = grid.size()[2];
  std::vector<std::vector<CloudSlice>> slices(planes);
  for (std::uint32_t i = 0; i < clouds.size(); ++i)
    for (int w = clouds[i].first[2]; w <= clouds[i].last[2]; ++w)
      slices[wrapped(w, planes)].push_back({i, w});
  parallel_for(planes, [&](std::size_t plane) {
    const int w = static_cast<int>(plane);
    for (int v = 0; v < grid.size()[1]; ++v)
      if (used_rows[v + w * grid.size()[1]] != 0) std::fill_n(grid.row(v, w), grid.row_stride(), 0.0F);
    spread_slices(clouds, slices[w], grid, w);
  });
}

std::vector<Cloud> clouds_of(const GridModel& model) {
  std::vector<std::size_t> starts{0};
  for (const GridAtom& atom : model.atoms) starts.push_back(starts.back() + atom.clouds);
  std::vector<Cloud> clouds(starts.back());
  parallel_chunks(model.atoms.size(), 256, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      const GridAtom& atom = model.atoms[i];
      for (int number = 0; number < atom.clouds; ++number)
        clouds[starts[i] + number] = model.maker.cloud(atom, model.forms[atom.form], number, atom.occupancy);
    }
  });
  return clouds;
}

class CpuTransform : public CloudTransform {
 public:
  CpuTransform(const GridSize& size, WaveList waves) : waves_(std::move(waves)), grid_(size) {}

  std::vector<Complex> calculate(const GridModel& model) override {
    const std::vector<Cloud> clouds = clouds_of(model);
    const std::vector<std::uint8_t> used_rows = rows_touched(clouds, grid_.size());
    spread(clouds, used_rows, grid_);
    grid_.to_coefficients({waves_.max_index, used_rows});
    return waves_.collect(grid_);
  }

  std::vector<AtomSlopes> gradient(const GridModel& model, std::span<const Complex> waves) override {
    grid_.clear_coefficients(waves_.max_index);
    waves_.scatter(waves, grid_);
    grid_.to_values({waves_.max_index, rows_touched(clouds_of(model), grid_.size())});
    std::vector<AtomSlopes> slopes(model.atoms.size());
    parallel_chunks(slopes.size(), 64, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i)
        slopes[i] = model.maker.slopes(model.atoms[i], model.forms[model.atoms[i].form],
                                       [&](const Cloud& cloud) { return gather_moments(cloud, grid_); });
    });
    return slopes;
  }

 private:
  WaveList waves_;
  FourierGrid grid_;
};

}  // namespace

std::unique_ptr<CloudTransform> cloud_transform_on_cpu(const GridSize& size, WaveList waves) {
  return std::make_unique<CpuTransform>(size, std::move(waves));
}

}  // namespace harker
