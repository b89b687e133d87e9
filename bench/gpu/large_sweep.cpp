#include "large_sweep.hpp"

#include <lz4.h>

#include <algorithm>
#include <gemmi/reciproc.hpp>
#include <mutex>

#include "base/hash.hpp"
#include "compute/parallel.hpp"
#include "simulate/simulated_sweep.hpp"
#include "support/frame_writers.hpp"
#include "support/plain_encoders.hpp"

namespace harker {
namespace {

using namespace testing::nexus;

constexpr std::size_t block_pixels = 4096;
constexpr std::size_t plane_bytes = block_pixels / 8;
using Block = std::array<std::uint8_t, 16 * plane_bytes>;

/// Wilson's distribution, with the symmetry mmm.
std::vector<TrueIntensity> orthorhombic_intensities(const gemmi::UnitCell& cell, double d_min) {
  std::vector<TrueIntensity> reflections;
  for (const gemmi::Miller& hkl :
       gemmi::make_miller_vector(cell, &gemmi::get_spacegroup_p1(), d_min, 0, false)) {
    const std::uint64_t hash =
        scramble((std::abs(hkl[0]) * 1024 + std::abs(hkl[1])) * 1024 + std::abs(hkl[2]));
    const double uniform = static_cast<double>(hash >> 11) * 0x1p-53;
    reflections.push_back(
        {hkl, -std::log1p(-uniform) * std::exp(-3 * d_min * d_min * cell.calculate_1_d2(hkl))});
  }
  return reflections;
}

/// The block holds bit planes, so the carry goes from one to the next.
void add_photon(Block& block, std::size_t pixel) {
  const auto bit = static_cast<std::uint8_t>(1 << pixel % 8);
  for (std::size_t at = pixel / 8; at < block.size(); at += plane_bytes) {
    block[at] ^= bit;
    if ((block[at] & bit) != 0) return;
  }
}

std::vector<Block> shuffled_background(const SimulatedSweep& sweep, int frame) {
  std::vector<std::int32_t> pixels = sweep.frame(frame);
  for (const std::uint32_t pixel : sweep.diffracted_photons(frame)) --pixels[pixel];
  std::vector<Block> blocks(pixels.size() / block_pixels);
  for (std::size_t i = 0; i < blocks.size() * block_pixels; ++i)
    for (int photon = 0; photon < pixels[i]; ++photon) add_photon(blocks[i / block_pixels], i % block_pixels);
  return blocks;
}

/// Pixels beyond the last whole block, which lie in a corner, stay empty.
std::string encode_frame(const std::vector<Block>& background, std::vector<std::uint32_t> photons,
                         std::size_t pixel_count) {
  std::ranges::sort(photons);
  std::string chunk;
  testing::append_big_endian(chunk, 2 * pixel_count, 8);
  testing::append_big_endian(chunk, sizeof(Block), 4);
  std::array<char, LZ4_COMPRESSBOUND(sizeof(Block))> packed{};
  auto photon = photons.begin();
  for (std::size_t i = 0; i < background.size(); ++i) {
    Block block = background[i];
    for (; photon != photons.end() && *photon / block_pixels == i; ++photon)
      add_photon(block, *photon % block_pixels);
    const int size = LZ4_compress_default(reinterpret_cast<const char*>(block.data()), packed.data(),
                                          sizeof block, packed.size());
    testing::append_big_endian(chunk, size, 4);
    chunk.append(packed.data(), size);
  }
  constexpr std::size_t header_bytes = 12;
  return chunk +
         testing::bitshuffle_lz4(std::vector<std::uint32_t>(pixel_count % block_pixels), 2, block_pixels)
             .substr(header_bytes);
}

}  // namespace

void write_large_sweep(const std::filesystem::path& path, int frame_count) {
  const gemmi::UnitCell cell(40, 50, 250, 90, 90, 90);
  const Recipe recipe{.d_min = 1.26,
                      .rotation_deg = 0.1 * frame_count,
                      .step_deg = 0.1,
                      .background = 0.15,
                      .edge_counts = 5};
  const SimulatedSweep simulated(cell, orthorhombic_intensities(cell, recipe.d_min), recipe);
  const Sweep& sweep = simulated.truth().sweep;
  std::vector<std::vector<Block>> backgrounds(std::min(frame_count, 16));
  parallel_for(backgrounds.size(),
               [&](std::size_t i) { backgrounds[i] = shuffled_background(simulated, static_cast<int>(i)); });

  const Handle file = master(path, testing::plain_frame(sweep, 0), frame_count);
  const auto side = static_cast<hsize_t>(sweep.detector.size_px[0]);
  const Handle data =
      create(file, "entry/data/data", H5T_NATIVE_UINT16, {static_cast<hsize_t>(frame_count), side, side},
             chunked({1, side, side}, 2, 2).id());
  std::mutex writing;
  parallel_for(frame_count, [&](std::size_t frame) {
    const std::string chunk =
        encode_frame(backgrounds[frame % backgrounds.size()],
                     simulated.diffracted_photons(static_cast<int>(frame)), side * side);
    const std::scoped_lock lock(writing);
    write_chunk(data, {frame, 0, 0}, chunk);
  });
}

}  // namespace harker
