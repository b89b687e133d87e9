#include "solve/scattering/device_mask.hpp"

#include "compute/launch.hpp"
#include "solve/scattering/device_spectrum.hpp"

namespace harker {
namespace {

struct Place {
  int word, v, w;
};

HARKER_HOST_DEVICE Place place_of(std::size_t i, int words, int rows) {
  return {static_cast<int>(i % words), static_cast<int>(i / words % rows),
          static_cast<int>(i / words / rows)};
}

struct Cover {
  MaskWord* covered;

  HARKER_HOST_DEVICE void operator()(std::size_t word, MaskWord bits) const {
    atomic_or(covered[word], bits);
  }
};

/// One item for each plane that each ball may reach.
struct CutBalls {
  MaskGrid grid;
  const Ball* balls;
  Cover cover;

  HARKER_HOST_DEVICE void operator()(std::size_t i) const {
    const int planes = 2 * grid.reach + 1;
    grid.cut_ball(balls[i / planes], static_cast<int>(i % planes) - grid.reach, cover);
  }
};

struct CloseIslands {
  MaskGrid grid;
  const MaskWord* covered;
  Cover cover;

  HARKER_HOST_DEVICE void operator()(std::size_t i) const {
    const Place place = place_of(i, grid.words, grid.size[1]);
    grid.find_islands(covered, place.word, place.v, place.w, cover);
  }
};

struct Grow {
  MaskGrid grid;
  std::span<const MaskGrid::Offset> stencil;
  const MaskWord* covered;
  MaskWord* solvent;

  HARKER_HOST_DEVICE void operator()(std::size_t i) const {
    const Place place = place_of(i, grid.words, grid.size[1]);
    solvent[i] = grid.grown(covered, stencil, place.word, place.v, place.w);
  }
};

struct CountBlocks {
  MaskGrid grid;
  const MaskWord* solvent;
  float* blocks;

  HARKER_HOST_DEVICE void operator()(std::size_t i) const {
    const Place place = place_of(i, grid.words, grid.size[1] / 2);
    grid.count_blocks(solvent, place.word, place.v, place.w,
                      blocks + point_index(grid.block_size(), 0, place.v, place.w));
  }
};

struct PickWaves {
  DeviceSpectrum spectrum;
  const std::array<int, 3>* indices;
  const Wave* factors;
  Wave* result;

  HARKER_HOST_DEVICE void operator()(std::size_t i) const {
    const Wave factor = factors[i];
    result[i] = factor.real == 0 && factor.imag == 0 ? Wave() : factor * spectrum.coefficient(indices[i]);
  }
};

}  // namespace

DeviceMask::DeviceMask(Device& device, const MaskGrid& grid, std::span<const MaskGrid::Offset> stencil,
                       std::span<const std::array<int, 3>> indices, std::span<const Complex> factors)
    : device_(device),
      grid_(grid),
      stencil_(device, stencil),
      indices_(device, indices),
      factors_(device, factors),
      result_(device, indices.size()),
      balls_(device),
      bits_(device, grid.word_count()),
      closed_(device, grid.word_count()),
      blocks_(device, point_count(grid.block_size())),
      spectrum_(device, coefficient_count(grid.block_size())),
      forward_(device, DeviceFft::Kind::RealToComplex, grid.block_size()) {}

std::vector<Complex> DeviceMask::structure_factors(std::span<const Ball> balls) {
  const std::size_t words = bits_.size();
  balls_.assign(balls);
  bits_.set_to_zero();
  for_each_item(device_, balls.size() * (2 * grid_.reach + 1),
                CutBalls{grid_, balls_.data(), {bits_.data()}});
  device_.copy(closed_.data(), bits_.data(), words * sizeof(MaskWord));
  for_each_item(device_, words, CloseIslands{grid_, bits_.data(), {closed_.data()}});
  for_each_item(device_, words, Grow{grid_, stencil_.span(), closed_.data(), bits_.data()});
  for_each_item(device_, words / 4, CountBlocks{grid_, bits_.data(), blocks_.data()});
  forward_(blocks_.data(), floats_in(spectrum_));
  for_each_item(
      device_, indices_.size(),
      PickWaves{
          {waves_in(spectrum_), grid_.block_size()}, indices_.data(), waves_in(factors_), waves_in(result_)});
  return result_.download();
}

}  // namespace harker
