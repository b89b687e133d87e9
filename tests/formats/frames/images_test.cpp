#include <bzlib.h>
#include <gmock/gmock.h>
#include <zlib.h>

#include <numeric>

#include "base/atomic_file.hpp"
#include "base/errors.hpp"
#include "base/units.hpp"
#include "formats/frames/cbf.hpp"
#include "support/files.hpp"
#include "support/frame_writers.hpp"
#include "support/frames.hpp"

namespace harker {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using testing::measured_data;
using testing::pixels_of;
using ::testing::ThrowsMessage;

class MiniCbf : public ::testing::Test {
 protected:
  /// Frame `number` of a sweep from `start_deg` in steps of 0.5; every pixel holds the number.
  static std::string frame(int number, double start_deg = 10) {
    const Sweep sweep{.wavelength = 0.98,
                      .detector = flat_detector({30, 20}, {0.172, 0.172}, {14.5, 9.25}, 150),
                      .start = radians(start_deg),
                      .step = radians(0.5)};
    return format_mini_cbf(sweep, number - 1, std::vector<std::int32_t>(600, number));
  }
  static std::string edited(std::string text, const std::string& from, const std::string& to) {
    return text.replace(text.find(from), from.size(), to);
  }
  void write(int number, const std::string& bytes) const {
    write_bytes(folder / ("a_2_" + std::to_string(number) + ".cbf"), bytes);
  }
  [[nodiscard]] std::vector<FrameSet> open(const FrameOptions& options = {}) const {
    return open_frames({folder.path()}, options);
  }

  testing::TemporaryFolder folder;
};

TEST_F(MiniCbf, UnpaddedNumbersSortNaturallyAndGapsStayHoles) {
  for (const int number : {8, 9, 11, 12}) write(number, frame(number));
  write(12, frame(12).substr(0, frame(12).size() - 200));
  const std::vector<FrameSet> sweeps = open_frames({folder / "a_2_11.cbf"}, {});
  ASSERT_EQ(sweeps.size(), 1);
  EXPECT_EQ(sweeps[0].sweep.first_number, 8);
  EXPECT_EQ(sweeps[0].sweep.present, (std::vector<bool>{true, true, false, true, true}));
  EXPECT_NEAR(degrees(sweeps[0].sweep.start), 13.5, 1e-9);
  EXPECT_EQ(pixels_of(sweeps[0], 11), std::vector<std::int32_t>(600, 11));
  EXPECT_TRUE(pixels_of(sweeps[0], 10).empty());
  EXPECT_TRUE(pixels_of(sweeps[0], 12).empty());
}

TEST_F(MiniCbf, TwoWedgesUnderOneNameAreTwoSweeps) {
  for (int number = 1; number <= 9; ++number) write(number, frame(number, number <= 6 ? 0 : 87));
  const std::vector<FrameSet> sweeps = open();
  ASSERT_EQ(sweeps.size(), 2);
  EXPECT_EQ(sweeps[0].sweep.frame_count(), 6);
  EXPECT_NEAR(degrees(sweeps[1].sweep.start), 90, 1e-9);
  EXPECT_EQ(open({.frames = {{2, 4}}}).at(0).sweep.frame_count(), 3);
}

TEST_F(MiniCbf, KeysAreReadInAnyCaseAndWithAnySeparator) {
  write(1, edited(edited(frame(1), "Wavelength 0.98000", "wavelength = 1.25"), "Detector_distance 0.150000 m",
                  "DETECTOR_DISTANCE: 200 mm\r"));
  const Sweep sweep = open().at(0).sweep;
  EXPECT_EQ(sweep.wavelength, 1.25);
  EXPECT_NEAR(sweep.detector.distance_mm(), 200, 1e-9);
  EXPECT_TRUE(sweep.detector.beam_px().isApprox(Vector2(14.5, 9.25)));
}

TEST_F(MiniCbf, MissingValuesAreListedTogetherAndOptionsSupplyThem) {
  write(1, edited(edited(frame(1), "Wavelength 0.98000 A", "Wavelength not set"), "0.150000", "0.0"));
  EXPECT_THAT(
      [&] { return open(); },
      ThrowsMessage<InputError>(AllOf(HasSubstr("a_2_1.cbf"), HasSubstr("--wavelength A --distance MM"))));
  const Sweep sweep = open({.beam_px = {{3, 4}}, .distance_mm = 90, .wavelength = 1.1}).at(0).sweep;
  EXPECT_EQ(sweep.wavelength, 1.1);
  EXPECT_NEAR(sweep.detector.distance_mm(), 90, 1e-9);
  EXPECT_TRUE(sweep.detector.beam_px().isApprox(Vector2(3, 4)));
}

TEST_F(MiniCbf, AnAbsurdFrameSizeIsRefused) {
  write(1, edited(frame(1), "Fastest-Dimension: 30", "Fastest-Dimension: 3000000000"));
  EXPECT_THAT([&] { return open(); }, ThrowsMessage<InputError>(HasSubstr("16384")));
}

TEST_F(MiniCbf, ASeriesMayStartAtZeroAndBePartlyCompressed) {
  write(0, frame(0));
  const std::string one = frame(1);
  gzFile gz = gzopen((folder / "a_2_1.cbf.gz").c_str(), "wb");
  gzwrite(gz, one.data(), static_cast<unsigned>(one.size()));
  gzclose(gz);
  std::string two = frame(2);
  BZFILE* bz = BZ2_bzopen((folder / "a_2_2.cbf.bz2").c_str(), "wb");
  BZ2_bzwrite(bz, two.data(), static_cast<int>(two.size()));
  BZ2_bzclose(bz);
  const FrameSet frames = std::move(open().at(0));
  EXPECT_EQ(frames.sweep.first_number, 0);
  for (const int number : {0, 1, 2})
    EXPECT_EQ(pixels_of(frames, number), std::vector<std::int32_t>(600, number));
}

TEST_F(MiniCbf, TheSensorAndTheAxisAreReadAndACutoffIsNotNeeded) {
  const std::string thick = edited(frame(1), "thickness 0.000000", "thickness 750e-6");
  write(1, thick);
  const Detector silicon = open().at(0).sweep.detector;
  write(1, edited(edited(thick, "Silicon", "CdTe"), "Count_cutoff 2147483647 counts",
                  "Oscillation_axis X.CW +SLOW"));
  const Sweep sweep = open().at(0).sweep;
  EXPECT_NEAR(sweep.detector.thickness_mm, 0.75, 1e-9);
  EXPECT_GT(sweep.detector.attenuation_per_mm, 8 * silicon.attenuation_per_mm);
  EXPECT_EQ(sweep.detector.saturation, INT32_MAX);
  EXPECT_EQ(sweep.axis, Vector3::UnitY());
}

TEST_F(MiniCbf, PlainPixelsAreReadWithTheirGapsAndPackedOnesAreRefused) {
  std::vector<std::int32_t> pixels(600, 70'000);
  pixels[1] = -1;
  pixels[2] = -2;
  const std::string header = frame(1).substr(0, frame(1).find('\xd5') + 1);
  write(1, edited(edited(header, "conversions=\"x-CBF_BYTE_OFFSET\"", ""), "Size: 600", "Size: 2400") +
               std::string(reinterpret_cast<const char*>(pixels.data()), 2400));
  EXPECT_EQ(pixels_of(open().at(0), 1), pixels);
  write(1, edited(frame(1), "BYTE_OFFSET", "PACKED"));
  EXPECT_THAT([&] { return open(); }, ThrowsMessage<InputError>(HasSubstr("cif2cbf")));
}

class ImgCif : public MiniCbf {
 protected:
  ImgCif() { std::iota(pixels.begin(), pixels.end(), 0); }

  /// Where each pixel's centre is, by its value.
  static std::vector<Vector3> places(const FrameSet& frames) {
    const std::vector<std::int32_t> values = pixels_of(frames, 1);
    std::vector<Vector3> found(values.size(), Vector3::Zero());
    for (const Panel& panel : frames.sweep.detector.panels)
      for (int y = panel.first_px[1]; y < panel.first_px[1] + panel.size_px[1]; ++y)
        for (int x = panel.first_px[0]; x < panel.first_px[0] + panel.size_px[0]; ++x)
          found.at(values.at(y * 6 + x)) = panel.pixel_to_laboratory() * Vector3(x + 0.5, y + 0.5, 1);
    return found;
  }
  /// Pixel i of a plain frame of 6 x 4.
  static Vector3 place_of(int i) {
    const int row = i / 6;
    return {0.1 * (2 - (i % 6 + 0.5)), 0.1 * (3 - (row + 0.5)), 100};
  }

  std::vector<std::int32_t> pixels = std::vector<std::int32_t>(24);
  testing::PlainFrame plain{{6, 4}, {2, 3}, 0.1, 100, 1, 5, 0.5};
};

TEST_F(ImgCif, EveryPixelOfSeveralArraysLiesWhereItsAxesPutItWhileOnlyPhiMoves) {
  const Matrix3 swing = rotation_about(-Vector3::UnitX(), radians(20));
  write(1, edited(edited(testing::two_array_imgcif(plain, pixels), "Z     translation detector   .",
                         "SWING rotation detector . 1 0 0 . . .\nZ translation detector SWING"),
                  "OMEGA 90", "SWING 20 0 0\nOMEGA 90"));
  const FrameSet frames = std::move(open().at(0));
  const std::vector<Vector3> found = places(frames);
  ASSERT_EQ(found.size(), 24);
  for (int i = 0; i < 24; ++i) EXPECT_TRUE(found[i].isApprox(swing * place_of(i))) << i;
  EXPECT_TRUE(frames.sweep.axis.isApprox(-Vector3::UnitX()));
  EXPECT_NEAR(degrees(frames.sweep.angle_at(1)), 5.5, 1e-9);
}

TEST_F(ImgCif, SectionsPlaceTheLayersOfOneArray) {
  std::string text = testing::two_array_imgcif(plain, pixels);
  text =
      edited(edited(text.substr(0, text.find("loop_ _array_data")), "list.array_id", "list.array_section_id"),
             "decreasing", "increasing");
  text += R"(loop_ _array_structure_list_section.id _array_structure_list_section.array_id
_array_structure_list_section.index _array_structure_list_section.start _array_structure_list_section.end
UPPER A 1 1 6 UPPER A 2 1 2 UPPER A 3 1 1
LOWER A 1 1 6 LOWER A 2 1 2 LOWER A 3 2 2
_array_data.data)" +
          testing::cbf_section(pixels, 6, 2);
  write(1, text);
  const std::vector<Vector3> found = places(open().at(0));
  ASSERT_EQ(found.size(), 24);
  for (int i = 0; i < 24; ++i) EXPECT_TRUE(found[i].isApprox(place_of(i))) << i;
  write(1, edited(text, "LOWER A 1 1 6", "LOWER A 1 1 7"));
  EXPECT_THAT([&] { return open(); }, ThrowsMessage<InputError>(HasSubstr("outside its array")));
}

using CcdFiles = MiniCbf;

TEST_F(CcdFiles, ZeroIsAGapOfACcdButACountOfACountingDetector) {
  const testing::PlainFrame plain{{30, 20}, {14, 9}, 0.1, 100, 1, 0, 1};
  for (const int level : {1, 300}) {
    std::vector<std::int32_t> pixels(600, level);
    pixels[7] = 0;
    write(1, testing::smv_file(plain, pixels, false));
    EXPECT_EQ(pixels_of(open().at(0), 1).at(7), level == 1 ? 0 : -1);
  }
}

TEST_F(CcdFiles, AMarBeamCentreMayBeInPixelsOrInMillimetres) {
  for (const double unit : {1.0, 0.1}) {
    write(1, testing::marccd_file({{30, 20}, unit * Vector2(14, 9), 0.1, 100, 1, 0, 1},
                                  std::vector<std::int32_t>(600, 50)));
    EXPECT_TRUE(open().at(0).sweep.detector.beam_px().isApprox(Vector2(14, 9)));
  }
}

class MaskFile : public MiniCbf {
 protected:
  /// The indices that a mask takes out of a frame of 30 x 20.
  [[nodiscard]] std::vector<int> masked_by(const std::filesystem::path& mask) const {
    write(1, frame(1));
    const std::vector<std::int32_t> pixels =
        pixels_of(open_frames({folder / "a_2_1.cbf"}, {.mask = mask}).at(0), 1);
    std::vector<int> indices;
    for (int i = 0; i < std::ssize(pixels); ++i)
      if (pixels[i] < 0) indices.push_back(i);
    return indices;
  }
  [[nodiscard]] std::vector<int> masked_by_bytes(const std::string& bytes) const {
    write_bytes(folder / "mask", bytes);
    return masked_by(folder / "mask");
  }
};

TEST_F(MaskFile, XdsShapesCountPixelsFromOneAndARectangleLeavesOutItsRim) {
  EXPECT_EQ(
      masked_by_bytes(
          "!UNTRUSTED_RECTANGLE= 0 9 0 9\nUNTRUSTED_RECTANGLE= 0 3 1 3 UNTRUSTED_RECTANGLE=29 31 19 21"),
      (std::vector{30, 31, 599}));
  EXPECT_EQ(masked_by_bytes("UNTRUSTED_ELLIPSE= 4 6 1 3"), (std::vector{4, 33, 34, 35, 64}));
  EXPECT_EQ(masked_by_bytes("UNTRUSTED_QUADRILATERAL= 0.5 0.5 3 0.5 1.6 1.9 0.5 3"), (std::vector{0, 1, 30}));
}

TEST_F(MaskFile, EveryKindOfArrayMarksTheSamePixels) {
  const std::vector<int> bad{0, 31, 599};
  std::vector<std::int32_t> words(600);
  std::string digits(600, '1');
  for (const int i : bad) words[i] = 1 << 16, digits[i] = '0';
  EXPECT_EQ(masked_by_bytes("###CBF\n_array_data.data" + testing::cbf_section(words, 30)), bad);
  EXPECT_EQ(
      masked_by_bytes("\x93NUMPY\x01 v {'descr': '<i4', 'fortran_order': False, 'shape': (20, 30), }  \n" +
                      std::string(reinterpret_cast<const char*>(words.data()), 2400)),
      bad);
  EXPECT_EQ(masked_by_bytes("\x80\x04 scitbx_array_family_flex_ext bool \x03X1" + digits + "\x94."), bad);
  H5Dwrite(testing::nexus::create(testing::nexus::new_file(folder / "mask.h5"), "data/mask", H5T_NATIVE_INT32,
                                  {20, 30})
               .id(),
           H5T_NATIVE_INT32, H5S_ALL, H5S_ALL, H5P_DEFAULT, words.data());
  EXPECT_EQ(masked_by(folder / "mask.h5"), bad);
}

TEST_F(MaskFile, OneThatIsInvertedOfAnotherSizeOrNoMaskIsRefused) {
  const auto cbf = [](std::int32_t value, int width) {
    return "###CBF\n_array_data.data" + testing::cbf_section(std::vector<std::int32_t>(600, value), width);
  };
  for (const auto& refusal :
       std::vector<std::pair<std::string, std::string>>{{cbf(1, 30), "invert"},
                                                        {cbf(0, 20), "30 x 20"},
                                                        {"Dear colleague", "not a mask"},
                                                        {"UNTRUSTED_ELLIPSE= 1 2", "4 numbers"}})
    EXPECT_THAT([&] { return masked_by_bytes(refusal.first); },
                ThrowsMessage<InputError>(HasSubstr(refusal.second)));
}

/// As dxtbx 3.26 reads each file, with directions turned into our laboratory frame.
struct Reading {
  const char* file;
  double distance_mm;
  Vector2 beam_px;
  Vector3 fast;
  Vector3 axis;
  std::int64_t counts;
};

TEST(MeasuredImages, GeometryAndPixelsAreThoseThatDxtbxReads) {
  SKIP_WITHOUT_MEASURED_DATA();
  const Vector3 left(-1, 0, 0);
  for (const Reading& known : std::vector<Reading>{
           {"single/DLS_I03_smargon_0001.cbf.gz", 291.47, {1229.3023, 1200.4651}, left, left, 564727},
           {"single/ximg2700_00001.cbf.gz",
            122.37,
            {-15.1107, 326.7442},
            {0, 0.9397, -0.342},
            left,
            125336006},
           {"single/run2_1_00148.cbf.bz2", 300, {1230.1, 1310.5}, left, left, 40389866},
           {"cysteine-pilatus2m/l-cyst_01_00001.cbf.gz", 160, {192.9300, 865}, {0, 0.866, -0.5}, left, 55192},
           {"cysteine-pilatus2m/l-cyst_04_00001.cbf.gz",
            160,
            {730, 865},
            {0, 1, 0},
            {-0.5774, -0.8165, 0},
            70901},
           {"single/DLS_I23_P12M_thau_00001.cbf.gz", 259.989, {1080, 2594.978}, -left, left, 2106092},
           {"single/TIMEPIX_SU_516-stdgoni_0001.img.gz",
            531.85,
            {246.14, 240.35},
            left,
            {-0.7826, -0.6226, 0},
            3613798},
           {"single/adsc.img.bz2", 250, {1160.539, 1216.912}, left, left, 390954134},
           {"single/dlsnxs2cbf_therm_0001.cbf.gz", 213.96, {2216.06, 2300.41}, left, left, 45043},
           {"thaumatin-stills/thau_3_2_0001.cbf.bz2", 351, {1261.61, 1306.96}, left, {0, 1, 0}, 21135765},
           {"insulin-pilatus300k/in16c_010001.cbf.gz", 40, {244, 308}, left, left, 1886800},
           {"snase-ccd/snc_newhead_00001.img.gz", 57.43, {533, 500.25}, left, left, 915797304}}) {
    SCOPED_TRACE(known.file);
    const FrameSet frames = std::move(open_frames({measured_data("frames") / known.file}, {}).at(0));
    EXPECT_NEAR(frames.sweep.detector.distance_mm(), known.distance_mm, 1e-3);
    EXPECT_LT((frames.sweep.detector.beam_px() - known.beam_px).norm(), 0.01);
    EXPECT_LT((frames.sweep.detector.panels[0].fast.normalized() - known.fast).norm(), 1e-3);
    EXPECT_LT((frames.sweep.axis - known.axis).norm(), 1e-3);
    std::int64_t counts = 0;
    for (const std::int32_t pixel : pixels_of(frames, frames.sweep.first_number))
      counts += std::max(pixel, 0);
    EXPECT_EQ(counts, known.counts);
  }
}

TEST(MeasuredImages, TheEndsOfTheCurvedPilatusAreWhereDxtbxPutsThem) {
  SKIP_WITHOUT_MEASURED_DATA();
  const std::vector<Panel> panels =
      open_frames({measured_data("frames/single/DLS_I23_P12M_thau_00001.cbf.gz")}, {})
          .at(0)
          .sweep.detector.panels;
  ASSERT_EQ(panels.size(), 24);
  const auto [first, last] =
      std::ranges::minmax(panels, {}, [](const Panel& panel) { return panel.first_px[1]; });
  EXPECT_LT((first.origin - Vector3(-185.76, -245.1755, -42.4929)).norm(), 1e-3);
  EXPECT_LT((last.origin - Vector3(-185.76, 250.3906, 10.7915)).norm(), 1e-3);
  EXPECT_LT((last.slow.normalized() - Vector3(0, -0.0639, -0.998)).norm(), 1e-3);
}

TEST(MeasuredImages, WhatAHeaderLacksIsNamed) {
  SKIP_WITHOUT_MEASURED_DATA();
  EXPECT_THAT([] { return open_frames({measured_data("frames/single/example.cbf.gz")}, {}); },
              ThrowsMessage<InputError>(HasSubstr("no wavelength, no detector distance, no beam centre")));
  EXPECT_THAT([] { return open_frames({measured_data("frames/single/corkcont2_H_0089.mccd.bz2")}, {}); },
              ThrowsMessage<InputError>(HasSubstr("--distance")));
}

TEST(MeasuredImages, AMasterFileAgreesWithTheCbfThatWasMadeFromIt) {
  SKIP_WITHOUT_MEASURED_DATA();
  const FrameSet master = std::move(open_frames({measured_data("masters/diamond-therm")}, {}).at(0));
  const Sweep cbf =
      open_frames({measured_data("frames/single/dlsnxs2cbf_therm_0001.cbf.gz")}, {}).at(0).sweep;
  EXPECT_EQ(master.sweep.frame_count(), 488);
  EXPECT_EQ(master.missing_files.at(0).filename(), "Therm_6_2_000001.h5");
  EXPECT_EQ(master.sweep.detector.size_px, cbf.detector.size_px);
  EXPECT_TRUE(master.sweep.detector.panels[0].pixel_to_laboratory().isApprox(
      cbf.detector.panels[0].pixel_to_laboratory(), 1e-4));
  EXPECT_TRUE(master.sweep.axis.isApprox(cbf.axis));
  EXPECT_NEAR(master.sweep.angle_at(1), cbf.angle_at(1), 1e-9);
}

}  // namespace
}  // namespace harker
