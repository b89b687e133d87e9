#include <gmock/gmock.h>

#include "base/atomic_file.hpp"
#include "base/errors.hpp"
#include "base/units.hpp"
#include "formats/frames/cbf.hpp"
#include "support/files.hpp"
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
