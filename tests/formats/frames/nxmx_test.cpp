#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/errors.hpp"
#include "base/units.hpp"
#include "formats/frames/hdf5.hpp"
#include "formats/frames/nxmx_frames.hpp"
#include "support/files.hpp"
#include "support/frame_writers.hpp"
#include "support/frames.hpp"
#include "support/plain_encoders.hpp"

namespace harker {
namespace {

using namespace testing::nexus;
using ::testing::HasSubstr;
using testing::pixels_of;
using ::testing::ThrowsMessage;
using Pixels = std::vector<std::int32_t>;

constexpr hsize_t width = 21;
constexpr hsize_t height = 35;
const std::string detector = "entry/instrument/detector/";

std::string flat_chunk(std::uint32_t value, unsigned bytes = 2) {
  return testing::bitshuffle_lz4(std::vector<std::uint32_t>(width * height, value), static_cast<int>(bytes),
                                 256);
}

/// `count` frames from `first` on, `stride` apart, in a stack of `total`.
Handle frames_of(hsize_t total, hsize_t first, hsize_t count, hsize_t stride = 1) {
  Handle selection = space({total, height, width});
  H5Sselect_hyperslab(selection.id(), H5S_SELECT_SET, Shape{first, 0, 0}.data(), Shape{stride, 1, 1}.data(),
                      Shape{count, 1, 1}.data(), Shape{1, height, width}.data());
  return selection;
}

class Nxmx : public ::testing::Test {
 protected:
  [[nodiscard]] Handle new_file(const std::string& name) const {
    return testing::nexus::new_file(folder / name);
  }

  [[nodiscard]] Handle plain_master(int frame_count) const {
    return master(folder / "x_master.h5", {{width, height}, {10, 20}, 0.1, 200, 1, 0, 0.5}, frame_count);
  }

  /// Three frames whose pixels all hold `first`, `first` + 1 and so on; the last `unwritten` never came.
  void write_data(const std::string& name, std::uint32_t first, hsize_t unwritten = 0) const {
    const Handle data = create(new_file(name), "data", H5T_NATIVE_UINT16, {3, height, width},
                               chunked({1, height, width}, 2, 2).id());
    for (std::uint32_t i = 0; i + unwritten < 3; ++i) write_chunk(data, {i, 0, 0}, flat_chunk(first + i));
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
    put_text(file, "entry/sample/depends_on", "phi");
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

TEST_F(Nxmx, ACircleOfAxesOrADanglingLinkIsNamed) {
  static_cast<void>(write_master("z"));
  EXPECT_THAT([&] { return open(); }, ThrowsMessage<InputError>(HasSubstr("in a circle")));
  static_cast<void>(write_master("/entry/gantry"));
  EXPECT_THAT([&] { return open(); }, ThrowsMessage<InputError>(HasSubstr("missing field /entry/gantry")));
}

TEST_F(Nxmx, GroupsAreFoundByTheirClassWhateverTheirNames) {
  {
    const Handle file = plain_master(1);
    write_chunk(create(file, "entry/data/data", H5T_NATIVE_UINT16, {1, height, width},
                       chunked({1, height, width}, 2, 2).id()),
                {0, 0, 0}, flat_chunk(4));
    for (const std::string name : {"entry/instrument/detector", "entry/instrument/beam", "entry/instrument",
                                   "entry/sample", "entry/data", "entry"}) {
      set_text(hdf5::open(file, name), "NX_class", "NX" + name.substr(name.rfind('/') + 1));
      H5Lmove(file.id(), name.c_str(), file.id(), (name + "_7").c_str(), H5P_DEFAULT, H5P_DEFAULT);
    }
  }
  const FrameSet frames = open();
  EXPECT_TRUE(frames.sweep.detector.beam_px().isApprox(Vector2(10, 20)));
  EXPECT_EQ(pixels_of(frames, 1).at(0), 4);
}

TEST_F(Nxmx, ADetectorBehindTheCrystalAZeroOffsetAndATransposedSizeAreRepaired) {
  write_data("stack.h5", 1);
  {
    const Handle file = plain_master(3);
    H5Lcreate_external("stack.h5", "data", file.id(), "entry/data/data", H5P_DEFAULT, H5P_DEFAULT);
    H5Ldelete(file.id(), (detector + "module/module_offset").c_str(), H5P_DEFAULT);
    set_text(put_axis(file, detector + "module/module_offset", {0}, "m", {1, 0, 0}, ".", {0, 0, -15}),
             "offset_units", "cm");
    put(file, detector + "module/data_size", {width, height}, "");
    put(file, detector + "beam_center_x", {7}, "pixels");
    put(file, detector + "beam_center_y", {9}, "pixels");
  }
  const FrameSet frames = open();
  EXPECT_EQ(frames.sweep.detector.panels.at(0).size_px, (PixelPair{width, height}));
  EXPECT_TRUE(frames.sweep.detector.panels[0].origin.isApprox(Vector3(0.7, 0.9, 150)));
  EXPECT_THAT(frames.origins.at(1).second,
              ::testing::AllOf(HasSubstr("source's side"), HasSubstr("zero offset")));
}

TEST_F(Nxmx, AnEarlyEigerFileHasNoAxesAndKeepsItsShuffledMaskElsewhere) {
  {
    const Handle file = new_file("x_master.h5");
    put(file, "entry/instrument/beam/incident_wavelength", {0.9}, "angstrom");
    put(file, "entry/sample/goniometer/omega", {359, 359.5, 0, 0.5}, "degree");
    for (const auto& [name, value] : {std::pair{"x_pixel_size", 75e-6},
                                      {"y_pixel_size", 75e-6},
                                      {"detector_distance", 0.1},
                                      {"beam_center_x", 3.0},
                                      {"beam_center_y", 4.0}})
      put(file, detector + name, {value}, "");
    create(file, detector + "pixel_mask", H5T_NATIVE_UINT32, {0, 0});
    std::vector<std::uint32_t> mask(width * height, 1U << 31);
    mask[5] = mask[width * height - 1] = 1U << 31 | 2;
    write_chunk(create(file, detector + "detectorSpecific/pixel_mask", H5T_NATIVE_UINT32, {height, width},
                       chunked({height, width}, 4, 2).id()),
                {0, 0}, testing::bitshuffle_lz4(mask, 4, 128));
  }
  const FrameSet frames = open();
  EXPECT_NEAR(frames.sweep.detector.distance_mm(), 100, 1e-9);
  EXPECT_TRUE(frames.sweep.detector.beam_px().isApprox(Vector2(3, 4)));
  EXPECT_NEAR(degrees(frames.sweep.step), 0.5, 1e-9);
  EXPECT_EQ(frames.sweep.present, std::vector<bool>(4));
  EXPECT_EQ(frames.mask.pixel_count(), 2);
}

TEST_F(Nxmx, AMaskInTilesThatOverhangItsEdgesMasksItsOwnPixels) {
  std::vector<std::uint32_t> mask(width * height);
  for (std::size_t i = 0; i < mask.size(); ++i) mask[i] = i % 7 < 3 ? 4 : 1U << 31;
  {
    const Handle layout = chunked({16, 8}, 4, 0);
    H5Pset_deflate(layout.id(), 4);
    H5Dwrite(create(plain_master(1), detector + "pixel_mask", H5T_NATIVE_UINT32, {height, width}, layout.id())
                 .id(),
             H5T_NATIVE_UINT32, H5S_ALL, H5S_ALL, H5P_DEFAULT, mask.data());
  }
  Pixels pixels(mask.size());
  open().mask.apply(0, pixels.size(), pixels.data());
  for (std::size_t i = 0; i < mask.size(); ++i) ASSERT_EQ(pixels[i], mask[i] == 4 ? -1 : 0) << i;
}

TEST_F(Nxmx, ModulesKeepTheirPlacesAndTheOneInTheBeamComesFirst) {
  write_data("stack.h5", 1);
  {
    const Handle file = plain_master(3);
    H5Lcreate_external("stack.h5", "data", file.id(), "entry/data/data", H5P_DEFAULT, H5P_DEFAULT);
    put(file, detector + "module/data_size", {15, width}, "");
    put(file, detector + "second/data_size", {20, width}, "");
    put(file, detector + "second/data_origin", {15, 0}, "");
    put_axis(file, detector + "second/fast_pixel_direction", {0.1}, "mm", {-1, 0, 0}, ".", {1, 0.2, 190});
    put_axis(file, detector + "second/slow_pixel_direction", {0.1}, "mm", {0, -1, 0}, ".", {1, 0.2, 190});
    set_text(hdf5::open(file, detector + "second"), "NX_class", "NXdetector_module");
  }
  const Detector found = open().sweep.detector;
  ASSERT_EQ(found.panels.size(), 2);
  EXPECT_TRUE(found.beam_px().isApprox(Vector2(10, 17)));
  EXPECT_NEAR(found.distance_mm(), 190, 1e-9);
  EXPECT_TRUE(found.panels[1].origin.isApprox(Vector3(1, 2, 200)));
}

TEST_F(Nxmx, ChunksMayHaveAnyShapeAndCodec) {
  const auto value_at = [](hsize_t frame, hsize_t row, hsize_t column) {
    return static_cast<std::uint32_t>(frame == 2 && row == 1 ? 65535 : 1000 * frame + row * width + column);
  };
  for (const Shape& chunk : {Shape{1, height, width}, {2, height, width}, {1, 7, width}})
    for (const unsigned compressor : {0, 2, 3}) {
      {
        const Handle layout = chunked(chunk, 2, compressor);
        if (compressor == 0) H5Pset_deflate(layout.id(), 1);
        const Handle data =
            create(plain_master(4), "entry/data/data", H5T_NATIVE_UINT16, {4, height, width}, layout.id());
        for (hsize_t frame = 0; frame < 4; frame += chunk[0])
          for (hsize_t top = 0; top < height; top += chunk[1]) {
            std::vector<std::uint32_t> values(chunk[0] * chunk[1] * width);
            for (hsize_t i = 0; i < values.size(); ++i)
              values[i] = value_at(frame + i / width / chunk[1], top + i / width % chunk[1], i % width);
            const Handle place = space({4, height, width});
            H5Sselect_hyperslab(place.id(), H5S_SELECT_SET, Shape{frame, top, 0}.data(), nullptr,
                                chunk.data(), nullptr);
            if (compressor == 0)
              H5Dwrite(data.id(), H5T_NATIVE_UINT32, space(chunk).id(), place.id(), H5P_DEFAULT,
                       values.data());
            else
              write_chunk(data, {frame, top, 0},
                          testing::bitshuffle_lz4(
                              values, 2, 64, compressor == 2 ? Codec::BitshuffleLz4 : Codec::BitshuffleZstd));
          }
      }
      const FrameSet frames = open();
      for (const int frame : {3, 0, 2, 1}) {
        Pixels expected;
        for (hsize_t i = 0; i < width * height; ++i)
          expected.push_back(static_cast<std::int16_t>(value_at(frame, i / width, i % width)));
        EXPECT_EQ(pixels_of(frames, frame + 1), expected) << compressor << " " << chunk[0] << " " << chunk[1];
      }
    }
}

TEST_F(Nxmx, OfSeveralChannelsTheFirstIsReadWithItsOwnMask) {
  {
    const Shape shape{2, 2, height, width};
    const Handle data = create(new_file("stack.h5"), "data", H5T_NATIVE_UINT16, shape,
                               chunked({1, 1, height, width}, 2, 2).id());
    for (std::uint32_t i = 0; i < 4; ++i) write_chunk(data, {i / 2, i % 2, 0, 0}, flat_chunk(i));
    const Handle layout(H5Pcreate(H5P_DATASET_CREATE));
    const Handle target = space({3, 2, height, width});
    H5Sselect_hyperslab(target.id(), H5S_SELECT_SET, Shape{1, 0, 0, 0}.data(), nullptr, shape.data(),
                        nullptr);
    H5Pset_virtual(layout.id(), target.id(), "stack.h5", "data", space(shape).id());
    const Handle file = plain_master(3);
    create(file, "entry/data/data", H5T_NATIVE_UINT16, {3, 2, height, width}, layout.id());
    std::vector<std::uint32_t> mask(width * height);
    mask[0] = 1;
    H5Dwrite(
        create(file, detector + "threshold_1_channel/pixel_mask", H5T_NATIVE_UINT32, {height, width}).id(),
        H5T_NATIVE_UINT32, H5S_ALL, H5S_ALL, H5P_DEFAULT, mask.data());
  }
  Pixels expected(width * height, 2);
  expected[0] = -1;
  EXPECT_EQ(pixels_of(open(), 3), expected);
}

TEST_F(Nxmx, NegativePixelsAreMeasurementsOnlyWhereTheFileSaysSo) {
  for (const double underload : {-1.0, -32767.0}) {
    {
      const Handle file = plain_master(2);
      put(file, detector + "underload_value", {underload}, "");
      put(file, detector + "saturation_value", {32767}, "");
      const Handle data = create(file, "entry/data/data", H5T_NATIVE_INT16, {2, height, width},
                                 chunked({1, height, width}, 2, 2).id());
      write_chunk(data, {0, 0, 0}, flat_chunk(0xFFFF));
      write_chunk(data, {1, 0, 0}, flat_chunk(0x8000));
    }
    const FrameSet frames = open();
    const Detector& found = frames.sweep.detector;
    EXPECT_EQ(found.pedestal > 1, underload < -1);
    EXPECT_EQ(pixels_of(frames, 1).at(0), found.pedestal - 1);
    EXPECT_EQ(found.saturation, found.pedestal + 32767);
    EXPECT_LT(pixels_of(frames, 2).at(0), 0);
  }
}

TEST_F(Nxmx, ALongSeriesLeavesNoFileOpen) {
  constexpr int files = 40;
  {
    const Handle file = plain_master(3 * files);
    for (int i = 1; i <= files; ++i) {
      const std::string name = fmt::format("data_{:06}", i);
      write_data(name + ".h5", 3 * i);
      H5Lcreate_external(("/beamline/" + name + ".h5").c_str(), "data", file.id(),
                         ("entry/data/" + name).c_str(), H5P_DEFAULT, H5P_DEFAULT);
    }
  }
  const FrameSet frames = open();
  for (int number = 1; number <= 3 * files; ++number) EXPECT_EQ(pixels_of(frames, number).at(0), number + 2);
  EXPECT_EQ(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE | H5F_OBJ_DATASET), 0);
}

TEST_F(Nxmx, ALinkedVirtualDatasetMayInterleaveItsSourcesAndOneThatIsMissingLeavesHoles) {
  write_data("a.h5", 10);
  write_data("c.h5", 30);
  {
    const Handle layout(H5Pcreate(H5P_DATASET_CREATE));
    hsize_t first = 0;
    for (const char* name : {"a.h5", "b.h5", "c.h5"})
      H5Pset_virtual(layout.id(), frames_of(9, first++, 3, 3).id(), name, "data", frames_of(3, 0, 3).id());
    create(new_file("virtual.h5"), "data", H5T_NATIVE_UINT16, {9, height, width}, layout.id());
    H5Lcreate_external("virtual.h5", "data", plain_master(9).id(), "entry/data/data", H5P_DEFAULT,
                       H5P_DEFAULT);
  }
  const FrameSet frames = open();
  Pixels firsts;
  for (int number = 1; number <= 9; ++number)
    firsts.push_back(frames.sweep.present[number - 1] ? pixels_of(frames, number).at(0) : 0);
  EXPECT_EQ(firsts, (Pixels{10, 0, 30, 11, 0, 31, 12, 0, 32}));
  EXPECT_EQ(frames.missing_files, std::vector{folder / "b.h5"});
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
    H5Pset_virtual(layout.id(), frames_of(9, 4, 2).id(), "stack.h5", "data", frames_of(3, 1, 2).id());
    create(write_master(), "entry/data/data", H5T_NATIVE_INT64, {9, height, width}, layout.id());
  }
  const FrameSet frames = open();
  EXPECT_EQ(testing::pixels_of(frames, 5).at(0), 11);
  EXPECT_EQ(testing::pixels_of(frames, 6).at(0), 12);
  EXPECT_TRUE(testing::pixels_of(frames, 4).empty());
}

TEST(MeasuredMasters, GeometryIsWhatDxtbxReadsAndTheMissingFramesAreNamed) {
  SKIP_WITHOUT_MEASURED_DATA();
  struct Known {
    const char* folder;
    int frames;
    double step_deg;
    double wavelength;
    double distance_mm;
    Vector2 beam_px;
  };
  for (const Known& known :
       std::vector<Known>{{"ansto-eiger2", 1, 2, 0.95373, 210.009, {1517.651, 1635.182}},
                          {"dectris-eiger9m", 1, 0.5, 0.98011, 134.255, {1607.415, 1586.431}},
                          {"diamond-grid-scan", 240, 0, 0.97625, 391.228, {1005.453, 1050.752}},
                          {"diamond-i03", 3600, 0.1, 0.97625, 340, {2099.92, 2189.502}},
                          {"diamond-therm", 488, 0.25, 0.98027, 213.959, {2216.055, 2300.41}}}) {
    SCOPED_TRACE(known.folder);
    const FrameSet frames =
        std::move(open_frames({testing::measured_data("masters") / known.folder}, {}).at(0));
    EXPECT_EQ(frames.sweep.present, std::vector<bool>(known.frames));
    EXPECT_NEAR(degrees(frames.sweep.step), known.step_deg, 1e-6);
    EXPECT_NEAR(frames.sweep.wavelength, known.wavelength, 1e-5);
    EXPECT_NEAR(frames.sweep.detector.distance_mm(), known.distance_mm, 1e-3);
    EXPECT_LT((frames.sweep.detector.beam_px() - known.beam_px).norm(), 0.01);
    EXPECT_FALSE(frames.missing_files.empty());
  }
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
