#include <random>

#include "base/units.hpp"
#include "formats/frames/xds_spots.hpp"
#include "reduce/index/basis.hpp"
#include "reduce/index/bootstrap.hpp"
#include "support/files.hpp"
#include "support/frames.hpp"

namespace harker {
namespace {

using testing::PlantedSweep;

const gemmi::UnitCell monoclinic(34, 47, 62, 90, 103, 90);
constexpr Recipe wedge{.d_min = 2.2, .rotation_deg = 8, .edge_counts = 60};

/// The same points, not only the same cell: the change of basis is whole and unimodular.
void expect_same_lattice(const Bootstrap& found, const Lattice& truth) {
  ASSERT_FALSE(found.lattices.empty());
  const Lattice& lattice = found.lattices.front().lattice;
  const Matrix3 change = truth.reciprocal_basis.inverse() * lattice.reciprocal_basis;
  EXPECT_LT((change.array() - change.array().rint()).abs().maxCoeff(), 0.02);
  EXPECT_NEAR(change.determinant(), 1, 0.03);
  EXPECT_LT((lattice.sweep.detector.beam_px() - truth.sweep.detector.beam_px()).norm(), 0.3);
  EXPECT_GT(lattice.sweep.axis.dot(truth.sweep.axis), 0.999);
}

TEST(Index, FindsAPlantedLatticeOfAnyShape) {
  Recipe recipe = wedge;
  for (const gemmi::UnitCell& cell : {monoclinic,
                                      {25, 31, 36, 71, 84, 99},
                                      {40, 40, 170, 90, 90, 120},
                                      {55, 55, 55, 109.47, 109.47, 109.47}}) {
    ++recipe.seed;
    const PlantedSweep planted(cell, recipe);
    const Bootstrap found = bootstrap(planted.reader(), planted.truth().sweep);
    expect_same_lattice(found, planted.truth());
    EXPECT_EQ(found.lattices.size(), 1);
    EXPECT_TRUE(found.rings.rings().empty());
  }
}

TEST(Index, SurvivesAWrongBeamCentreAndAWrongAxis) {
  Recipe longer = wedge;
  longer.rotation_deg = 32;
  const PlantedSweep planted(monoclinic, longer);
  for (const Vector2& error : {Vector2(30, 0), Vector2(-14, 26)}) {
    Sweep header = planted.truth().sweep;
    header.detector.set_beam_px(header.detector.beam_px() + error);
    expect_same_lattice(bootstrap(planted.reader(), header), planted.truth());
  }
  for (const Vector3& axis : {Vector3(1, 0, 0), Vector3(0, 1, 0)}) {
    Sweep header = planted.truth().sweep;
    header.axis = axis;
    expect_same_lattice(bootstrap(planted.reader(), header), planted.truth());
  }
}

TEST(Index, WeakReflectionsBetweenStrongOnesDoubleTheCell) {
  const PlantedSweep planted(monoclinic, wedge,
                             [](const gemmi::Miller& hkl) { return hkl[1] % 2 == 0 ? 1 : 0.04; });
  expect_same_lattice(bootstrap(planted.reader(), planted.truth().sweep), planted.truth());
}

TEST(Index, ASecondCrystalIsReportedBesideTheFirst) {
  PlantedSweep planted(monoclinic, wedge);
  Recipe weaker = wedge;
  weaker.seed = 9;
  weaker.edge_counts = 12;
  const PlantedSweep satellite(monoclinic, weaker);
  for (std::size_t i = 0; i < planted.frames.size(); ++i)
    std::ranges::transform(planted.frames[i], satellite.frames[i], planted.frames[i].begin(), std::plus());
  const Bootstrap found = bootstrap(planted.reader(), planted.truth().sweep);
  expect_same_lattice(found, planted.truth());
  EXPECT_EQ(found.lattices.size(), 2);
}

TEST(Index, HotPixelsAndTheBeamStopAreMaskedAndLittleElse) {
  PlantedSweep planted(monoclinic, wedge);
  const auto [width, height] = planted.truth().sweep.detector.size_px;
  for (auto& frame : planted.frames) frame[50 * width + 60] += 200;
  const Bootstrap found = bootstrap(planted.reader(), planted.truth().sweep);
  EXPECT_TRUE(std::ranges::count(found.hot_pixels, 50U * width + 60, &PixelMask::Run::begin) == 1);

  PixelMask mask;
  mask.add(found.shadows);
  std::vector<std::int32_t> pixels(std::size_t{1} * width * height);
  mask.apply(0, pixels.size(), pixels.data());
  const Eigen::Vector2i beam = planted.truth().sweep.detector.beam_px().cast<int>();
  EXPECT_EQ(pixels[beam.y() * width + beam.x()], -1);
  EXPECT_EQ(pixels[beam.y() * width + beam.x() - 100], -1);
  EXPECT_EQ(pixels[beam.y() * width + beam.x() + 100], 0);
  EXPECT_LT(mask.pixel_count(), pixels.size() / 30);
}

TEST(Index, RandomSpotsGiveNoLattice) {
  const Sweep sweep = plan_sweep(monoclinic, wedge);
  std::mt19937 random(1);
  std::uniform_real_distribution<double> uniform;
  for (const std::size_t count : {40, 150, 1000}) {
    std::vector<Spot> spots(count);
    for (Spot& spot : spots)
      spot = {{uniform(random) * sweep.detector.size_px[0], uniform(random) * sweep.detector.size_px[1],
               uniform(random) * 16},
              Vector3::Constant(0.05)};
    EXPECT_TRUE(find_lattices(spots, sweep).empty()) << count;
  }
}

TEST(Index, MeasuredSpotsGiveTheKnownCells) {
  SKIP_WITHOUT_MEASURED_DATA();
  for (const auto& [name, edges] :
       std::vector<std::pair<std::string, Vector3>>{{"thaumatin-weak", {57.8, 57.8, 150}},
                                                    {"insulin-ccd", {67.62, 67.62, 67.62}},
                                                    {"dna-narrow-wedge", {39.7, 42.2, 42.2}},
                                                    {"mxsw-904", {11.72, 11.72, 11.74}}}) {
    const XdsSpots input = read_xds_spots(testing::measured_data("spots/" + name), {});
    const Bootstrap found = bootstrap(input.spots, input.geometry.sweep);
    ASSERT_FALSE(found.lattices.empty()) << name;
    const gemmi::UnitCell cell = cell_of(found.lattices.front().lattice.reciprocal_basis);
    EXPECT_TRUE(Vector3(cell.a, cell.b, cell.c).isApprox(edges, 0.01))
        << name << ": " << cell.a << " " << cell.b << " " << cell.c;
  }
}

}  // namespace
}  // namespace harker
