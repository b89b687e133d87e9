#include <gmock/gmock.h>

#include "base/errors.hpp"
#include "base/units.hpp"
#include "formats/frames/hdf5.hpp"
#include "formats/frames/nxmx_frames.hpp"
#include "support/files.hpp"
#include "support/frames.hpp"
#include "support/plain_encoders.hpp"

namespace harker {
namespace {

using hdf5::Handle;
using Shape = std::vector<hsize_t>;

constexpr hsize_t width = 21;
constexpr hsize_t height = 35;

Handle space(const Shape& shape) {
  return Handle(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr));
}

Handle text_type(const std::string& text) {
  Handle type(H5Tcopy(H5T_C_S1));
  H5Tset_size(type.id(), text.size());
  return type;
}

Handle create(const Handle& file, const std::string& path, hid_t type, const Shape& shape,
              hid_t layout = H5P_DEFAULT) {
  const Handle links(H5Pcreate(H5P_LINK_CREATE));
  H5Pset_create_intermediate_group(links.id(), 1);
  return Handle(
      H5Dcreate2(file.id(), path.c_str(), type, space(shape).id(), links.id(), layout, H5P_DEFAULT));
}

void set_attribute(const Handle& object, const char* name, hid_t type, const Shape& shape,
                   const void* value) {
  H5Awrite(Handle(H5Acreate2(object.id(), name, type, space(shape).id(), H5P_DEFAULT, H5P_DEFAULT)).id(),
           type, value);
}

void set_text(const Handle& object, const char* name, const std::string& text) {
  set_attribute(object, name, text_type(text).id(), {}, text.data());
}

Handle put(const Handle& file, const std::string& path, const std::vector<double>& values,
           const std::string& units) {
  Handle field = create(file, path, H5T_NATIVE_DOUBLE, {values.size()});
  H5Dwrite(field.id(), H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data());
  set_text(field, "units", units);
  return field;
}

void put_axis(const Handle& file, const std::string& path, const std::vector<double>& values,
              const std::string& units, const Vector3& direction, const std::string& depends_on,
              const Vector3& offset = Vector3::Zero()) {
  const Handle field = put(file, path, values, units);
  set_text(field, "transformation_type", units == "rad" || units == "deg" ? "rotation" : "translation");
  set_text(field, "depends_on", depends_on);
  set_attribute(field, "vector", H5T_NATIVE_DOUBLE, {3}, direction.data());
  set_attribute(field, "offset", H5T_NATIVE_DOUBLE, {3}, offset.data());
}

class Nxmx : public ::testing::Test {
 protected:
  [[nodiscard]] Handle new_file(const std::string& name) const {
    return Handle(H5Fcreate((folder / name).c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
  }

  /// Three frames whose pixels all hold `first`, `first` + 1 and so on; the last `unwritten` never came.
  void write_data(const std::string& name, std::uint32_t first, hsize_t unwritten = 0) const {
    const Handle layout(H5Pcreate(H5P_DATASET_CREATE));
    const std::array<unsigned, 5> bitshuffle_with_lz4{0, 0, 2, 0, 2};
    H5Pset_chunk(layout.id(), 3, Shape{1, height, width}.data());
    H5Pset_filter(layout.id(), 32008, H5Z_FLAG_OPTIONAL, 5, bitshuffle_with_lz4.data());
    const Handle data = create(new_file(name), "data", H5T_NATIVE_UINT16, {3, height, width}, layout.id());
    for (hsize_t i = 0; i + unwritten < 3; ++i) {
      const std::string chunk =
          testing::bitshuffle_lz4(std::vector<std::uint32_t>(width * height, first + i), 2, 256);
      H5Dwrite_chunk(data.id(), H5P_DEFAULT, 0, Shape{i, 0, 0}.data(), chunk.size(), chunk.data());
    }
  }

  /// A detector swung by 30 degrees, and a phi scan that runs backwards on an omega of 90.
  [[nodiscard]] Handle write_master(const std::string& swing_depends_on = ".") const {
    Handle file = new_file("x_master.h5");
    put(file, "entry/instrument/beam/incident_wavelength", {0.1}, "nm");
    put_axis(file, "entry/instrument/detector/swing", {radians(30)}, "rad", {1, 0, 0}, swing_depends_on);
    put_axis(file, "entry/instrument/detector/z", {0.2}, "m", {0, 0, 1}, "swing");
    const std::string module = "entry/instrument/detector/module";
    put_axis(file, module + "/module_offset", {0}, "mm", {1, 0, 0}, "../z", {1, 2, 0});
    put_axis(file, module + "/fast_pixel_direction", {1e-4}, "m", {-1, 0, 0}, "module_offset");
    put_axis(file, module + "/slow_pixel_direction", {0.1}, "mm", {0, -1, 0},
             "/" + module + "/module_offset");
    set_text(hdf5::open(file, module), "NX_class", "NXdetector_module");
    put_axis(file, "entry/sample/omega", {90}, "deg", {0, 0, 1}, ".");
    put_axis(file, "entry/sample/phi", {5, 4.501, 4, 3.499, 3, 2.5, 2, 1.5, 1}, "deg", {1, 0, 0}, "omega");
    H5Dwrite(create(file, "entry/sample/depends_on", text_type("phi").id(), {}).id(), text_type("phi").id(),
             H5S_ALL, H5S_ALL, H5P_DEFAULT, "phi");
    std::vector<std::uint32_t> mask(width * height);
    mask[1] = 1U << 8;
    mask[2] = 1U << 31;
    H5Dwrite(create(file, "entry/instrument/detector/pixel_mask", H5T_NATIVE_UINT32, {height, width}).id(),
             H5T_NATIVE_UINT32, H5S_ALL, H5S_ALL, H5P_DEFAULT, mask.data());
    put(file, "entry/data/unrelated", {0}, "m");
    return file;
  }

  [[nodiscard]] FrameSet open(const std::string& name = "x_master.h5") const {
    return std::move(open_frames({folder / name}, {}).at(0));
  }

  testing::TemporaryFolder folder;
};

TEST_F(Nxmx, ChainsOfAxesAreComposedInTheirOwnUnits) {
  static_cast<void>(write_master());
  const Sweep sweep = open().sweep;
  const Panel& panel = sweep.detector.panels.at(0);
  const double cos30 = std::sqrt(0.75);
  EXPECT_NEAR(sweep.wavelength, 1, 1e-12);
  EXPECT_TRUE(panel.origin.isApprox(Vector3(1, 2 * cos30 - 100, 1 + 200 * cos30)));
  EXPECT_TRUE(panel.slow.isApprox(Vector3(0, -0.1 * cos30, -0.05)));
  EXPECT_TRUE(sweep.axis.isApprox(Vector3(0, -1, 0)));
  EXPECT_NEAR(degrees(sweep.start), -5, 1e-9);
  EXPECT_NEAR(degrees(sweep.step), 0.5, 1e-9);
}

TEST_F(Nxmx, ACircleOfAxesIsNamed) {
  static_cast<void>(write_master("z"));
  EXPECT_THAT([&] { return open(); },
              ::testing::ThrowsMessage<InputError>(::testing::HasSubstr("in a circle")));
}

TEST_F(Nxmx, AMissingFileOfASeriesLeavesAHoleAndTheMaskIsApplied) {
  write_data("x_data_000001.h5", 10);
  write_data("x_data_000003.h5", 30, 1);
  {
    const Handle master = write_master();
    for (const std::string name : {"data_000001", "data_000002", "data_000003"})
      H5Lcreate_external(("x_" + name + ".h5").c_str(), "data", master.id(), ("entry/data/" + name).c_str(),
                         H5P_DEFAULT, H5P_DEFAULT);
  }
  const FrameSet frames = open("x_data_000003.h5");
  EXPECT_EQ(frames.sweep.present,
            (std::vector<bool>{true, true, true, false, false, false, true, true, false}));
  EXPECT_EQ(frames.missing_files, std::vector{folder / "x_data_000002.h5"});
  std::vector<std::int32_t> expected(width * height, 31);
  expected[1] = -1;
  EXPECT_EQ(testing::pixels_of(frames, 8), expected);
  EXPECT_TRUE(testing::pixels_of(frames, 9).empty());
}

TEST_F(Nxmx, AVirtualDatasetTakesTypeAndPlaceFromItsSource) {
  write_data("stack.h5", 10);
  {
    const Handle layout(H5Pcreate(H5P_DATASET_CREATE));
    const Handle target = space({9, height, width});
    const Handle source = space({3, height, width});
    H5Sselect_hyperslab(target.id(), H5S_SELECT_SET, Shape{4, 0, 0}.data(), nullptr,
                        Shape{2, height, width}.data(), nullptr);
    H5Sselect_hyperslab(source.id(), H5S_SELECT_SET, Shape{1, 0, 0}.data(), nullptr,
                        Shape{2, height, width}.data(), nullptr);
    H5Pset_virtual(layout.id(), target.id(), "stack.h5", "data", source.id());
    create(write_master(), "entry/data/data", H5T_NATIVE_INT64, {9, height, width}, layout.id());
  }
  const FrameSet frames = open();
  EXPECT_EQ(testing::pixels_of(frames, 5).at(0), 11);
  EXPECT_EQ(testing::pixels_of(frames, 6).at(0), 12);
  EXPECT_TRUE(testing::pixels_of(frames, 4).empty());
}

TEST(MeasuredChunks, EveryCodecAndWidthGivesThePixelsThatH5pyReads) {
  SKIP_WITHOUT_MEASURED_DATA();
  // The sum, over the first frame's valid pixels, of value times (1 + index % 251).
  for (const auto& [name, checksum] : std::vector<std::pair<std::string, std::int64_t>>{
           {"eiger1_testmode10_2datafiles_4images_bslz4", 1310536852},
           {"eiger1_testmode10_2datafiles_4images_lz4", 1310536701},
           {"eiger2_simread7_2datafiles_4images_bslz4", 459709217},
           {"eiger2_simread7_2datafiles_4images_bslz4_uint32", 2758263026},
           {"eiger2_simread7_2datafiles_4images_bslz4_uint8", 459710373},
           {"eiger2_simread7_2datafiles_4images_lz4", 459710833},
       }) {
    const auto path = testing::measured_data("masters/chunks") / (name + "_data_000001.h5");
    auto source = std::make_unique<NxmxFrames>(hdf5::open(hdf5::open_file(path), "entry/data"), path);
    FrameSet frames;
    frames.sweep.detector.size_px = source->size_px();
    frames.source = std::move(source);
    std::int64_t sum = 0;
    std::int64_t index = 0;
    for (const std::int32_t pixel : testing::pixels_of(frames, 1))
      sum += std::max(pixel, 0) * (1 + index++ % 251);
    EXPECT_EQ(sum, checksum) << name;
  }
}

}  // namespace
}  // namespace harker
