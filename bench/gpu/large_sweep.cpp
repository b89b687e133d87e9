#include "large_sweep.hpp"

#include <lz4.h>

#include <algorithm>
#include <gemmi/reciproc.hpp>
#include <mutex>

#include "base/hash.hpp"
#include "base/units.hpp"
#include "compute/parallel.hpp"
#include "formats/frames/hdf5.hpp"
#include "simulate/simulated_sweep.hpp"
#include "support/plain_encoders.hpp"

namespace harker {
namespace {

using hdf5::Handle;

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

Handle create(const Handle& file, const std::string& path, hid_t type, const std::vector<hsize_t>& shape,
              hid_t layout) {
  const Handle links(H5Pcreate(H5P_LINK_CREATE));
  H5Pset_create_intermediate_group(links.id(), 1);
  const Handle space(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr));
  return Handle(H5Dcreate2(file.id(), path.c_str(), type, space.id(), links.id(), layout, H5P_DEFAULT));
}

/// As in DECTRIS's early master files.
void write_header(const Handle& file, const Sweep& sweep) {
  const auto put = [&](const std::string& path, const std::vector<double>& values) {
    H5Dwrite(create(file, "entry/" + path, H5T_NATIVE_DOUBLE, {values.size()}, H5P_DEFAULT).id(),
             H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data());
  };
  const Detector& detector = sweep.detector;
  put("instrument/beam/incident_wavelength", {sweep.wavelength});
  for (const auto& [name, value] : {std::pair{"x_pixel_size", detector.panels[0].fast.norm() / 1000},
                                    {"y_pixel_size", detector.panels[0].slow.norm() / 1000},
                                    {"beam_center_x", detector.beam_px().x()},
                                    {"beam_center_y", detector.beam_px().y()},
                                    {"detector_distance", detector.distance_mm() / 1000},
                                    {"sensor_thickness", detector.thickness_mm / 1000}})
    put(std::string("instrument/detector/") + name, {value});
  std::vector<double> angles(sweep.frame_count());
  for (int i = 0; i < sweep.frame_count(); ++i) angles[i] = degrees(sweep.angle_at(i));
  put("sample/goniometer/omega", angles);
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

  const Handle file(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
  write_header(file, sweep);
  const auto side = static_cast<hsize_t>(sweep.detector.size_px[0]);
  const Handle layout(H5Pcreate(H5P_DATASET_CREATE));
  const std::array<unsigned, 5> bitshuffle_with_lz4{0, 0, 2, 0, 2};
  H5Pset_chunk(layout.id(), 3, std::array<hsize_t, 3>{1, side, side}.data());
  H5Pset_filter(layout.id(), 32008, H5Z_FLAG_OPTIONAL, 5, bitshuffle_with_lz4.data());
  const Handle data = create(file, "entry/data/data", H5T_NATIVE_UINT16,
                             {static_cast<hsize_t>(frame_count), side, side}, layout.id());
  std::mutex writing;
  parallel_for(frame_count, [&](std::size_t frame) {
    const std::string chunk =
        encode_frame(backgrounds[frame % backgrounds.size()],
                     simulated.diffracted_photons(static_cast<int>(frame)), side * side);
    const std::scoped_lock lock(writing);
    H5Dwrite_chunk(data.id(), H5P_DEFAULT, 0, std::array<hsize_t, 3>{frame, 0, 0}.data(), chunk.size(),
                   chunk.data());
  });
}

}  // namespace harker
