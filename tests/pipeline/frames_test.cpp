#include <fmt/format.h>
#include <gmock/gmock.h>

#include <gemmi/mtz.hpp>
#include <gemmi/reciproc.hpp>
#include <gemmi/stats.hpp>
#include <map>
#include <nlohmann/json.hpp>
#include <random>

#include "base/atomic_file.hpp"
#include "base/hash.hpp"
#include "formats/file_bytes.hpp"
#include "formats/frames/cbf.hpp"
#include "simulate/simulated_sweep.hpp"
#include "support/files.hpp"
#include "support/frame_writers.hpp"
#include "support/plain_encoders.hpp"

namespace harker {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::PlainFrame;
using Pixels = std::vector<std::int32_t>;

const gemmi::UnitCell cell(30, 38, 47, 90, 90, 90);
constexpr Recipe plain{.d_min = 2.5, .rotation_deg = 70, .step_deg = 2, .background = 4, .edge_counts = 90};
constexpr double anomalous_share = 0.1;

std::uint64_t key_of(const gemmi::Miller& hkl) {
  return std::abs(hkl[0]) << 16 | std::abs(hkl[1]) << 8 | std::abs(hkl[2]);
}

double mean_intensity(const gemmi::Miller& hkl) {
  return -std::log(hashed_fraction(key_of(hkl))) * std::exp(-8 * cell.calculate_1_d2(hkl));
}

/// 1 for the stronger of two Friedel mates, -1 for the weaker, 0 for a centric reflection.
int anomalous_sign(const gemmi::Miller& hkl) {
  return std::clamp(hkl[0] * hkl[1] * hkl[2], -1, 1) * (scramble(key_of(hkl)) % 2 == 0 ? 1 : -1);
}

/// A crystal in point group 222, whose anomalous differences no rotation can exchange; a mirror does.
SimulatedSweep anomalous_sweep(const Recipe& recipe) {
  std::vector<TrueIntensity> reflections;
  for (const gemmi::Miller& hkl :
       gemmi::make_miller_vector(cell, &gemmi::get_spacegroup_p1(), 0.95 * recipe.d_min, 0, false))
    reflections.push_back({hkl, mean_intensity(hkl) * (1 + anomalous_share * anomalous_sign(hkl))});
  return {cell, reflections, recipe};
}

/// Spreads, amplifies and reads out the photons as a CCD does.
Pixels as_ccd(const Pixels& photons, int width, std::mt19937& random) {
  std::normal_distribution read_noise(40.0, 2.0);
  Pixels pixels(photons.size());
  for (int i = width; i + width < std::ssize(photons); ++i) {
    const double spread =
        0.6 * photons[i] + 0.1 * (photons[i - 1] + photons[i + 1] + photons[i - width] + photons[i + width]);
    pixels[i] = static_cast<std::int32_t>(std::lround(2.4 * spread + read_noise(random)));
  }
  return pixels;
}

/// The whole program on frames in each format.
class Frames : public ::testing::Test {
 protected:
  Frames() { fs::create_directory(frames); }

  void write_series(const std::string& stem, const SimulatedSweep& sweep,
                    const std::function<std::string(int, const Pixels&)>& format) const {
    for (int i = 0; i < sweep.truth().sweep.frame_count(); ++i)
      write_bytes(frames / fmt::format("{}_{:03}.img", stem, i + 1), format(i, sweep.frame(i)));
  }
  void write_mini_cbf(const std::string& stem, const SimulatedSweep& sweep) const {
    write_series(stem, sweep, [&](int i, const Pixels& pixels) {
      return format_mini_cbf(sweep.truth().sweep, i, pixels);
    });
  }
  [[nodiscard]] PlainFrame header(int index) const {
    return testing::plain_frame(simulated.truth().sweep, index);
  }

  /// Returns the findings.
  std::string run(std::vector<std::string> arguments = {}, const char* command = "run") {
    arguments.insert(arguments.begin(), {command, frames, "-o", out});
    const auto outcome = testing::run_harker(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.output;
    report = nlohmann::json::parse(read_file(out / "report.json"));
    return report["findings"].dump();
  }

  /// `sign` is -1 if I(+) and I(-) should be exchanged.
  void expect_true_intensities(double sign = 1, const char* name = "merged.mtz") const {
    const gemmi::Mtz mtz = gemmi::read_mtz_file(out / name);
    ASSERT_STREQ(mtz.spacegroup->point_group_hm(), "222");
    const auto& plus = *mtz.column_with_label("I(+)");
    const auto& minus = *mtz.column_with_label("I(-)");
    gemmi::Correlation with_truth;
    gemmi::Variance excess;
    for (int row = 0; row < mtz.nreflections; ++row) {
      const gemmi::Miller hkl = mtz.get_hkl(row * mtz.columns.size());
      if (hkl[0] * hkl[1] * hkl[2] == 0 || std::isnan(plus[row] + minus[row]) || mean_intensity(hkl) < 0.3 ||
          cell.calculate_d(hkl) < plain.d_min)
        continue;
      with_truth.add_point(plus[row] + minus[row], mean_intensity(hkl));
      excess.add_point(anomalous_sign(hkl) * (plus[row] - minus[row]) / (plus[row] + minus[row]));
    }
    EXPECT_GT(with_truth.n, 150);
    EXPECT_GT(with_truth.coefficient(), 0.99);
    EXPECT_NEAR(excess.mean_x, sign * anomalous_share, 0.025);
  }

  testing::TemporaryFolder folder;
  fs::path frames = folder / "frames";
  fs::path out = folder / "out";
  SimulatedSweep simulated = anomalous_sweep(plain);
  int width = simulated.truth().sweep.detector.size_px[0];
  std::mt19937 random{1};
  nlohmann::json report;
};

TEST_F(Frames, MiniCbfGivesTheTrueAnomalousSignAndItsMirrorImageTheOther) {
  write_mini_cbf("a", simulated);
  run();
  expect_true_intensities();

  Sweep mirrored = simulated.truth().sweep;
  mirrored.detector.set_beam_px({width - header(0).beam_px.x(), header(0).beam_px.y()});
  write_series("a", simulated, [&](int i, Pixels pixels) {
    for (auto row = pixels.begin(); row != pixels.end(); row += width) std::reverse(row, row + width);
    return format_mini_cbf(mirrored, i, pixels);
  });
  run();
  expect_true_intensities(-1);
}

TEST_F(Frames, ImgCifOfTwoArraysGivesTheTrueAnomalousSign) {
  write_series("a", simulated,
               [&](int i, const Pixels& pixels) { return testing::two_array_imgcif(header(i), pixels); });
  EXPECT_THAT(run(), Not(::testing::ContainsRegex("axis_|beam_centre")));
  expect_true_intensities();
}

TEST_F(Frames, SmvGivesTheTrueAnomalousSignWithAnUnstatedPedestalAndTheBeamInAnotherConvention) {
  // The top of each frame is cut off, so that the beam is far from the middle.
  constexpr int cut = 70;
  write_series("a", simulated, [&](int i, const Pixels& pixels) {
    PlainFrame frame = header(i);
    frame.size_px[1] -= cut;
    frame.beam_px = Vector2(frame.size_px[1] - (frame.beam_px.y() - cut), frame.beam_px.x());
    const Pixels read_out = as_ccd(pixels, width, random);
    return testing::smv_file(frame, std::span(read_out).subspan(std::size_t{cut} * width), true);
  });
  EXPECT_THAT(run(), ::testing::AllOf(HasSubstr("beam_centre_moved"), Not(HasSubstr("axis_"))));
  expect_true_intensities();
  EXPECT_NEAR(report["sweeps"][0]["gain"].get<double>(), 1.8, 0.5)
      << "a square of 8 x 8 sees three quarters of 2.4";
  EXPECT_NEAR(report["sweeps"][0]["pedestal"].get<double>(), 38, 2.5);
}

TEST_F(Frames, MarCcdGivesTheTrueAnomalousSign) {
  write_series("a", simulated, [&](int i, const Pixels& pixels) {
    return testing::marccd_file(header(i), as_ccd(pixels, width, random));
  });
  EXPECT_THAT(run(), Not(::testing::ContainsRegex("axis_|beam_centre")));
  expect_true_intensities();
}

TEST_F(Frames, NxmxOfAJungfrauInZstdGivesTheTrueAnomalousSignAndUnbiasedWeakReflections) {
  using namespace testing::nexus;
  Recipe faint = plain;
  faint.background = 0.2;
  simulated = anomalous_sweep(faint);
  const int count = simulated.truth().sweep.frame_count();
  {
    const auto side = static_cast<hsize_t>(width);
    const Handle file = master(frames / "a.nxs", header(0), count);
    put_text(file, "entry/instrument/detector/description", "JUNGFRAU 4M");
    const Handle data =
        create(file, "entry/data/data", H5T_NATIVE_INT16, {static_cast<hsize_t>(count), side, side},
               chunked({1, side, side}, 2, 3).id());
    std::normal_distribution noise(0.0, 0.7);
    for (int i = 0; i < count; ++i) {
      std::vector<std::uint32_t> values;
      for (const std::int32_t photons : simulated.frame(i))
        values.push_back(static_cast<std::uint32_t>(
            std::min<std::int64_t>(photons + std::lround(noise(random)), INT16_MAX)));
      write_chunk(data, {static_cast<hsize_t>(i), 0, 0},
                  testing::bitshuffle_lz4(values, 2, 4096, Codec::BitshuffleZstd));
    }
  }
  EXPECT_THAT(run({"--resolution", "2"}), Not(::testing::ContainsRegex("axis_|beam_centre")));
  expect_true_intensities();
  // Nothing was planted in the corners.
  const gemmi::Mtz mtz = gemmi::read_mtz_file(out / "unmerged.mtz");
  gemmi::Variance z;
  for (int row = 0; row < mtz.nreflections; ++row)
    if (cell.calculate_d(mtz.get_hkl(row * mtz.columns.size())) < 0.94 * plain.d_min)
      z.add_point((*mtz.column_with_label("I"))[row] / (*mtz.column_with_label("SIGI"))[row]);
  EXPECT_GT(z.n, 500);
  EXPECT_NEAR(z.mean_x, 0, 0.12);
  EXPECT_NEAR(std::sqrt(z.for_population()), 1, 0.2) << report["sweeps"][0];
}

TEST_F(Frames, SweepsOfTwoWavelengthsAreMergedApart) {
  Recipe softer = plain;
  softer.wavelength = 1.2;
  write_mini_cbf("peak", simulated);
  write_mini_cbf("remote", anomalous_sweep(softer));
  EXPECT_THAT(run(), Not(HasSubstr("left_out")));
  ASSERT_EQ(report["merge"]["wavelengths"].size(), 2);
  for (const char* name : {"merged-1.00000.mtz", "merged-1.20000.mtz"}) expect_true_intensities(1, name);
}

TEST_F(Frames, AMaskIsBindingAndACellIsAStartingValue) {
  write_mini_cbf("a", simulated);
  write_bytes(folder / "XDS.INP", "UNTRUSTED_RECTANGLE= 0 121 0 9999\n");
  EXPECT_THAT(run({"--mask", folder / "XDS.INP", "--cell", "38.3 47 30 90 90 90"}),
              Not(HasSubstr("cell_differs")));
  expect_true_intensities();
  const gemmi::Mtz mtz = gemmi::read_mtz_file(out / "unmerged.mtz");
  const auto& x = *mtz.column_with_label("XDET");
  EXPECT_NEAR(*std::min_element(x.begin(), x.end()), 120.5, 1);

  EXPECT_THAT(run({"--cell", "52,52,71,90,90,120"}, "index"), HasSubstr("do not fit --cell"));
  EXPECT_NEAR(report["crystal"]["cell"][2].get<double>(), 47, 0.1);
  EXPECT_THAT(run({"--cell", "30", "76", "47", "90", "90", "90"}, "index"), HasSubstr("a smaller one"));
  EXPECT_NEAR(report["crystal"]["cell"][2].get<double>(), 76, 0.2);
  for (const char* wrong : {"30,38,47", "30,38,47,90,90,x", "30,38,47,20,20,100"}) {
    const auto outcome = testing::run_harker({"index", frames, "-o", out, "--cell", wrong});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.output, HasSubstr("--cell"));
  }
}

TEST_F(Frames, MeasuredSweepsOfCysteineAgreeWithTheWholeDataSet) {
  SKIP_WITHOUT_MEASURED_DATA();
  frames = testing::measured_data("frames/cysteine-pilatus2m");
  run();
  const gemmi::Mtz ours = gemmi::read_mtz_file(out / "merged.mtz");
  EXPECT_TRUE(ours.cell.is_similar({5.48, 8.22, 12.15, 90, 90, 90}, 0.015, 0.1));
  const gemmi::Mtz whole = gemmi::read_mtz_file(testing::measured_data("unmerged/cysteine/dials_scaled.mtz"));
  std::map<gemmi::Miller, gemmi::Variance> reference;
  for (int row = 0; row < whole.nreflections; ++row)
    reference[whole.get_hkl(row * whole.columns.size())].add_point((*whole.column_with_label("I"))[row]);
  gemmi::Correlation agreement;
  for (int row = 0; row < ours.nreflections; ++row)
    if (const auto known = reference.find(ours.get_hkl(row * ours.columns.size())); known != reference.end())
      agreement.add_point((*ours.column_with_label("IMEAN"))[row], known->second.mean_x);
  EXPECT_GT(agreement.n, 80);
  EXPECT_GT(agreement.coefficient(), 0.98);
}

TEST_F(Frames, MeasuredCcdStillsAreRecognisedAndTheirSpotsCounted) {
  SKIP_WITHOUT_MEASURED_DATA();
  const auto outcome = testing::run_harker({"run", testing::measured_data("frames/snase-ccd"), "-o", out});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.output, ::testing::ContainsRegex("stills, with [0-9]{3} spots"));
}

}  // namespace
}  // namespace harker
