#include "support/frame_writers.hpp"

#include <fmt/format.h>

#include <cstring>

#include "base/units.hpp"
#include "codecs/byte_offset.hpp"

namespace harker::testing {
namespace {

std::string sixteen_bits(std::span<const std::int32_t> pixels, bool big_endian) {
  std::string bytes;
  for (const std::int32_t pixel : pixels)
    for (const int shift : {big_endian ? 8 : 0, big_endian ? 0 : 8})
      bytes += static_cast<char>(std::min(pixel, 65535) >> shift);
  return bytes;
}

}  // namespace

PlainFrame plain_frame(const Sweep& sweep, int index) {
  const Detector& detector = sweep.detector;
  return {detector.size_px,       detector.beam_px(), detector.panels[0].fast.norm(),
          detector.distance_mm(), sweep.wavelength,   degrees(sweep.angle_at(index)),
          degrees(sweep.step)};
}

std::string smv_file(const PlainFrame& frame, std::span<const std::int32_t> pixels, bool big_endian) {
  return fmt::format(
             "{:512}",
             fmt::format("{{\nHEADER_BYTES=  "
                         "512;\nBYTE_ORDER={}_endian;\nTYPE=unsigned_short;\nSIZE1={};\nSIZE2={};\n"
                         "PIXEL_SIZE={};\nDISTANCE={};\nWAVELENGTH={};\nOSC_START={:.4f};\nOSC_RANGE={:.4f};"
                         "\nBEAM_CENTER_X={};\nBEAM_CENTER_Y={};\n}}",
                         big_endian ? "big" : "little", frame.size_px[0], frame.size_px[1], frame.pixel_mm,
                         frame.distance_mm, frame.wavelength, frame.start_deg, frame.step_deg,
                         frame.beam_px.y() * frame.pixel_mm, frame.beam_px.x() * frame.pixel_mm)) +
         sixteen_bits(pixels, big_endian);
}

std::string marccd_file(const PlainFrame& frame, std::span<const std::int32_t> pixels) {
  std::string header(4096, '\0');
  header.replace(0, 3, "II*").replace(1028, 3, "MMX");
  for (const auto& [offset, value] :
       std::initializer_list<std::pair<int, double>>{{1104, frame.size_px[0]},
                                                     {1108, frame.size_px[1]},
                                                     {1112, 2},
                                                     {1128, 65535},
                                                     {1664, 1e3 * frame.distance_mm},
                                                     {1668, 1e3 * frame.beam_px.x()},
                                                     {1672, 1e3 * frame.beam_px.y()},
                                                     {1708, 1e3 * frame.start_deg},
                                                     {1756, 4},
                                                     {1760, 1e3 * frame.step_deg},
                                                     {1796, 1e6 * frame.pixel_mm},
                                                     {1800, 1e6 * frame.pixel_mm},
                                                     {1932, 1e5 * frame.wavelength}}) {
    const auto field = static_cast<std::int32_t>(std::lround(value));
    std::memcpy(&header[offset], &field, sizeof field);
  }
  return header + sixteen_bits(pixels, false);
}

std::string cbf_section(std::span<const std::int32_t> pixels, int width, int layers) {
  const std::string packed = encode_byte_offset(pixels);
  return fmt::format(
      "\n;\n--CIF-BINARY-FORMAT-SECTION--\nContent-Type: application/octet-stream;\n "
      "conversions=\"x-CBF_BYTE_OFFSET\"\n"
      "X-Binary-Size: {}\nX-Binary-Size-Fastest-Dimension: {}\nX-Binary-Size-Second-Dimension: "
      "{}\nX-Binary-Size-Third-Dimension: {}\n\n"
      "\x0c\x1a\x04\xd5{}\n--CIF-BINARY-FORMAT-SECTION----\n;\n",
      packed.size(), width, pixels.size() / width / layers, layers, packed);
}

/// In imgCIF's frame +z points at the source and +y up, so +x is to the right as seen from the source.
std::string two_array_imgcif(const PlainFrame& frame, std::span<const std::int32_t> pixels) {
  const std::size_t width = frame.size_px[0];
  const std::size_t upper_rows = frame.size_px[1] / 2;
  std::vector<std::int32_t> upper;
  for (std::size_t row = upper_rows; row-- > 0;)
    upper.insert(upper.end(), &pixels[row * width], &pixels[(row + 1) * width]);
  return fmt::format(R"(###CBF: VERSION 1.7
data_frame
_diffrn_radiation_wavelength.wavelength {0}
_diffrn_detector.layer_thickness 0.45
loop_ _axis.id _axis.type _axis.equipment _axis.depends_on
_axis.vector[1] _axis.vector[2] _axis.vector[3] _axis.offset[1] _axis.offset[2] _axis.offset[3]
DOWN  translation detector   RIGHT 0 -1 0  0 0 0
PHI   rotation    goniometer OMEGA 0 1 0   . . .
RIGHT translation detector   Z     1 0 0   {1} {2} 0
Z     translation detector   .     0 0 -1  0 0 0
OMEGA rotation    goniometer .     0 0 -1  . . .
loop_ _diffrn_scan_axis.axis_id _diffrn_scan_axis.angle_start _diffrn_scan_axis.angle_increment
_diffrn_scan_axis.displacement_start
OMEGA 90 0 0
PHI {3} {4} 0
Z 0 0 {5}
loop_ _array_structure_list.array_id _array_structure_list.precedence _array_structure_list.direction
_array_structure_list.axis_set_id
UPPER 1 increasing FAST
UPPER 2 decreasing UPPER_SLOW
LOWER 2 increasing LOWER_SLOW
LOWER 1 increasing FAST
loop_ _array_structure_list_axis.axis_set_id _array_structure_list_axis.axis_id
_array_structure_list_axis.displacement _array_structure_list_axis.displacement_increment
FAST RIGHT 0 {6}
UPPER_SLOW DOWN 0 {6}
LOWER_SLOW DOWN {7} {6}
loop_ _array_data.array_id _array_data.data
LOWER{8}UPPER{9})",
                     frame.wavelength, -frame.beam_px.x() * frame.pixel_mm,
                     frame.beam_px.y() * frame.pixel_mm, frame.start_deg, frame.step_deg, frame.distance_mm,
                     frame.pixel_mm, static_cast<double>(upper_rows) * frame.pixel_mm,
                     cbf_section(pixels.subspan(upper_rows * width), frame.size_px[0]),
                     cbf_section(upper, frame.size_px[0]));
}

namespace nexus {
namespace {

void set_attribute(const Handle& object, const char* name, hid_t type, const Shape& shape,
                   const void* value) {
  H5Awrite(Handle(H5Acreate2(object.id(), name, type, space(shape).id(), H5P_DEFAULT, H5P_DEFAULT)).id(),
           type, value);
}

Handle text_type(std::size_t size) {
  Handle type(H5Tcopy(H5T_C_S1));
  H5Tset_size(type.id(), size);
  return type;
}

}  // namespace

Handle new_file(const std::filesystem::path& path) {
  return Handle(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
}

Handle space(const Shape& shape) {
  return Handle(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr));
}

Handle create(const Handle& file, const std::string& path, hid_t type, const Shape& shape, hid_t layout) {
  const Handle links(H5Pcreate(H5P_LINK_CREATE));
  H5Pset_create_intermediate_group(links.id(), 1);
  return Handle(
      H5Dcreate2(file.id(), path.c_str(), type, space(shape).id(), links.id(), layout, H5P_DEFAULT));
}

Handle chunked(const Shape& chunk, unsigned element_bytes, unsigned compressor) {
  Handle layout(H5Pcreate(H5P_DATASET_CREATE));
  const std::array<unsigned, 5> settings{0, 0, element_bytes, 0, compressor};
  H5Pset_chunk(layout.id(), static_cast<int>(chunk.size()), chunk.data());
  if (compressor != 0) H5Pset_filter(layout.id(), 32008, H5Z_FLAG_OPTIONAL, settings.size(), settings.data());
  return layout;
}

void write_chunk(const Handle& dataset, const Shape& corner, const std::string& bytes) {
  H5Dwrite_chunk(dataset.id(), H5P_DEFAULT, 0, corner.data(), bytes.size(), bytes.data());
}

void set_text(const Handle& object, const char* name, const std::string& text) {
  set_attribute(object, name, text_type(text.size()).id(), {}, text.data());
}

void put_text(const Handle& file, const std::string& path, const std::string& text) {
  const Handle type = text_type(H5T_VARIABLE);
  const char* const start = text.c_str();
  H5Dwrite(create(file, path, type.id(), {}).id(), type.id(), H5S_ALL, H5S_ALL, H5P_DEFAULT,
           static_cast<const void*>(&start));
}

Handle put(const Handle& file, const std::string& path, const std::vector<double>& values,
           const std::string& units) {
  Handle field = create(file, path, H5T_NATIVE_DOUBLE, {values.size()});
  H5Dwrite(field.id(), H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data());
  if (!units.empty()) set_text(field, "units", units);
  return field;
}

Handle put_axis(const Handle& file, const std::string& path, const std::vector<double>& values,
                const std::string& units, const Vector3& direction, const std::string& depends_on,
                const Vector3& offset) {
  Handle field = put(file, path, values, units);
  set_text(field, "transformation_type", units == "rad" || units == "deg" ? "rotation" : "translation");
  set_text(field, "depends_on", depends_on);
  set_attribute(field, "vector", H5T_NATIVE_DOUBLE, {3}, direction.data());
  set_attribute(field, "offset", H5T_NATIVE_DOUBLE, {3}, offset.data());
  return field;
}

/// In NeXus's frame +z runs with the beam and +y up, so +x is to the left as seen from the source.
Handle master(const std::filesystem::path& path, const PlainFrame& first, int frame_count) {
  Handle file = new_file(path);
  const std::string module = "entry/instrument/detector/module";
  const Vector2 corner = first.beam_px * first.pixel_mm;
  put(file, "entry/instrument/beam/incident_wavelength", {first.wavelength}, "angstrom");
  put(file, "entry/instrument/detector/sensor_thickness", {0.45}, "mm");
  put_axis(file, module + "/module_offset", {first.distance_mm}, "mm", {0, 0, 1}, ".",
           {corner.x(), corner.y(), 0});
  put_axis(file, module + "/fast_pixel_direction", {first.pixel_mm}, "mm", {-1, 0, 0}, "module_offset");
  put_axis(file, module + "/slow_pixel_direction", {first.pixel_mm}, "mm", {0, -1, 0}, "module_offset");
  set_text(hdf5::open(file, module), "NX_class", "NXdetector_module");
  std::vector<double> angles(frame_count);
  for (int i = 0; i < frame_count; ++i) angles[i] = first.start_deg + i * first.step_deg;
  put_axis(file, "entry/sample/omega", angles, "deg", {-1, 0, 0}, ".");
  put_text(file, "entry/sample/depends_on", "omega");
  put(file, "entry/data/unrelated", {0}, "");
  return file;
}

}  // namespace nexus
}  // namespace harker::testing
