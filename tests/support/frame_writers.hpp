#pragma once

#include <span>
#include <string>

#include "crystal/experiment.hpp"
#include "formats/frames/hdf5.hpp"

// Writers of the frame formats, made from their specifications and sharing no geometry with the readers.

namespace harker::testing {

/// What a simple header says. Seen from the source, fast runs right and slow runs down, and the spindle
/// turns right-handedly about the fast direction.
struct PlainFrame {
  PixelPair size_px{};
  Vector2 beam_px = Vector2::Zero();
  double pixel_mm = 0;
  double distance_mm = 0;
  double wavelength = 0;
  double start_deg = 0;
  double step_deg = 0;
};

PlainFrame plain_frame(const Sweep& sweep, int index);

/// With the beam centre in ADSC's convention, and no word of the pedestal.
std::string smv_file(const PlainFrame& frame, std::span<const std::int32_t> pixels, bool big_endian);
std::string marccd_file(const PlainFrame& frame, std::span<const std::int32_t> pixels);

/// A binary section of a CBF file, with the semicolons around it.
std::string cbf_section(std::span<const std::int32_t> pixels, int width, int layers = 1);
/// A phi scan, with the lower half of the frame as one array and the upper, stored bottom to top, as another.
std::string two_array_imgcif(const PlainFrame& frame, std::span<const std::int32_t> pixels);

namespace nexus {

using hdf5::Handle;
using Shape = std::vector<hsize_t>;

Handle new_file(const std::filesystem::path& path);
Handle space(const Shape& shape);
Handle create(const Handle& file, const std::string& path, hid_t type, const Shape& shape,
              hid_t layout = H5P_DEFAULT);
/// Chunks of this shape, in bitshuffle (`compressor` 2 for LZ4, 3 for zstd) unless `compressor` is 0.
Handle chunked(const Shape& chunk, unsigned element_bytes, unsigned compressor);
void write_chunk(const Handle& dataset, const Shape& corner, const std::string& bytes);
void set_text(const Handle& object, const char* name, const std::string& text);
/// As a string of variable length.
void put_text(const Handle& file, const std::string& path, const std::string& text);
Handle put(const Handle& file, const std::string& path, const std::vector<double>& values,
           const std::string& units);
Handle put_axis(const Handle& file, const std::string& path, const std::vector<double>& values,
                const std::string& units, const Vector3& direction, const std::string& depends_on,
                const Vector3& offset = Vector3::Zero());
/// Everything but the frames, which belong in entry/data.
Handle master(const std::filesystem::path& path, const PlainFrame& first, int frame_count);

}  // namespace nexus
}  // namespace harker::testing
