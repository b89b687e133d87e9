#include <gemmi/model.hpp>
#include <gemmi/stats.hpp>

#include "base/units.hpp"
#include "formats/models/model_file.hpp"
#include "formats/reflections/reflection_file.hpp"
#include "support/merging_run.hpp"

namespace harker::testing {
namespace {

/// With the planted intensities, in whichever of the two indexings fits better.
double correlation_with(const MergedData& data, const PlantedCrystal& crystal, const char* other_way) {
  std::array<gemmi::Correlation, 2> both;
  const gemmi::Op reindex = gemmi::parse_triplet(other_way);
  for (const MergedReflection& each : data.reflections) {
    const double mean = crystal.mean_intensity(each.hkl), measured = each.intensity.mean.value / mean;
    both[0].add_point(measured, crystal.intensity(each.hkl) / mean);
    both[1].add_point(measured, crystal.intensity(reindex.apply_to_hkl(each.hkl)) / mean);
  }
  return std::max(both[0].coefficient(), both[1].coefficient());
}

/// Sweeps of different mountings and exposures, every other one in the other indexing.
std::vector<UnmergedData> wedges(PlantedSweep sweep, int count, const char* other_way) {
  std::vector<UnmergedData> sweeps;
  sweep.decay = 1;
  for (sweep.mounting = 0; std::cmp_less(sweep.mounting, count); ++sweep.mounting) {
    UnmergedData& data =
        sweeps.emplace_back(indexed_otherwise(sweep.observe(), sweep.mounting % 2 ? other_way : "x,y,z"));
    const auto exposure = static_cast<float>(1 + 3 * (sweep.mounting % 3));
    for (Observation& each : data.observations)
      each.intensity *= exposure, each.sigma *= exposure, each.lp *= exposure;
  }
  return sweeps;
}

TEST_F(Datasets, NarrowWedgesOfOneFileAreIndexedAlike) {
  for (const auto& [crystal, other_way, merged_in] :
       {std::tuple{PlantedCrystal{"P 43", {54, 54, 61, 90, 90, 90}}, "y,x,-z", "P 41"},
        {{"H 3", {90, 90, 50, 90, 90, 120}}, "y,x,-z", "R 3:H"},
        {{"I 2 3", {90, 90, 90, 90, 90, 90}}, "y,x,-z", "I 2 3"}}) {
    const Merging result(given(in_one_file(wedges({crystal, 8}, 12, other_way))));
    EXPECT_EQ(result.data.merged.group->point_group(),
              gemmi::get_spacegroup_by_name(merged_in).point_group());
    EXPECT_EQ(result.findings(), Codes{}) << crystal.group;
    EXPECT_GT(correlation_with(result.data.merged, crystal, other_way), 0.98) << crystal.group;
  }
}

TEST_F(Datasets, SweepsOfATwinAreIndexedAlikeAndKeepItsFraction) {
  PlantedCrystal crystal{"P 41", {54, 54, 61, 90, 90, 90}};
  crystal.twin_law = gemmi::parse_triplet("y,x,-z");
  crystal.twin_fraction = 0.25;
  const Merging result(given(in_one_file(wedges({crystal, 45}, 4, "y,x,-z"))));
  EXPECT_EQ(result.findings(), Codes{"twinning"});
  EXPECT_NEAR(result.record.json()["intensities"].value("twin_fraction", 0.0), 0.25, 0.03);
}

TEST_F(Datasets, NearSymmetryDoesNotHideThatSweepsAreIndexedApart) {
  PlantedCrystal crystal{"P 61", {60, 60, 70, 90, 90, 120}, 2.5, 500};
  crystal.twin_law = gemmi::parse_triplet("y,x,-z");
  crystal.near_symmetry = 0.96;
  for (const auto& [count, frames] : {std::pair{2, 45}, {12, 8}}) {
    const Merging result(given(in_one_file(wedges({crystal, frames}, count, "y,x,-z"))));
    EXPECT_EQ(result.data.merged.group->point_group(), gemmi::PointGroup::C6) << count;
    const Json sweeps = result.record.json()["merge"]["sweeps"];
    for (int s = 1; s < count; ++s)
      EXPECT_NE(sweeps[s].contains("reindexed"), sweeps[s - 1].contains("reindexed")) << s;
  }
}

TEST_F(Datasets, SweepsThatAgreeAreLeftAsTheyAreHoweverWeak) {
  PlantedSweep strong{{"P 41 21 2", {54, 54, 61, 90, 90, 90}}, 40}, weak = strong;
  weak.mounting = 1;
  for (const double photons : {3.0, 10.0, 30.0}) {
    weak.crystal.photons = photons;
    const Merging result(given(in_one_file({strong.observe(), weak.observe()})));
    EXPECT_EQ(result.record.json()["merge"]["sweeps"].dump().find("reindexed"), std::string::npos);
    EXPECT_FALSE(result.findings().contains("sweep_left_out")) << photons;
    EXPECT_GT(result.record.json()["merge"]["sweeps"][1].value("correlation", 0.0), 0.8) << photons;
  }
}

TEST_F(Datasets, AStrangerIsLeftOutEvenIfItIsTheLongestSweep) {
  PlantedSweep stranger{{}, 60};
  stranger.crystal.seed = 2;
  std::vector<UnmergedData> sweeps = wedges({{}, 40}, 3, "x,y,z");
  sweeps.insert(sweeps.begin(), stranger.observe());
  const Merging result(given(in_one_file(sweeps)));
  EXPECT_EQ(result.findings(), Codes{"sweep_left_out"});
  EXPECT_TRUE(result.record.json()["merge"]["sweeps"][0].contains("left_out"));
  EXPECT_EQ(result.data.scaled->data.batches.front().number, 1001);
  EXPECT_GT(correlation_with(result.data.merged, {}, "x,y,z"), 0.98);
}

TEST_F(Datasets, ASweepWhoseIndexingCannotBeTestedIsReported) {
  std::vector<UnmergedData> sweeps = wedges({{"P 41", {54, 54, 61, 90, 90, 90}}, 60}, 2, "y,x,-z");
  for (int s = 0; s < 2; ++s)
    std::erase_if(sweeps[s].observations,
                  [&](const Observation& each) { return (sweeps[s].cell.calculate_d(each.hkl) > 3.2) == s; });
  EXPECT_TRUE(Merging(given(in_one_file(sweeps))).findings().contains("indexing_untested"));
}

TEST_F(Datasets, WavelengthsAreScaledTogetherAndMergedApart) {
  PlantedSweep peak{{"P 43 21 2", {52, 52, 43, 90, 90, 90}}};
  peak.wavelength = 0.9792;
  PlantedSweep edge = peak;
  peak.crystal.anomalous = 0.08;
  edge.wavelength = 0.9794;
  edge.crystal.dispersive = 0.08;
  edge.mounting = 1;
  edge.frames = 60;
  UnmergedData dim = edge.observe();
  for (Observation& each : dim.observations) each.intensity /= 3, each.sigma /= 3, each.lp /= 3;
  Merging result(given(in_one_file({dim, peak.observe()})));
  adopt_setting(result.run, result.data, {peak.crystal.space_group()});
  EXPECT_EQ(result.findings(), Codes{});
  const auto read = [&](const char* name) {
    return std::get<MergedData>(read_reflections(result.folder / name).content);
  };
  const MergedData main = read("merged.mtz"), other = read("merged-0.97940.mtz");
  EXPECT_NEAR(main.wavelength, 0.9792, 1e-6);
  EXPECT_EQ(other.group, peak.crystal.space_group());
  EXPECT_EQ(read("merged-0.97920.mtz").reflections.size(), main.reflections.size());
  EXPECT_GT(right_signs(main, peak.crystal), 0.99);

  gemmi::Correlation dispersive;
  gemmi::Variance ratio;
  for (const MergedReflection& each : other.reflections) {
    const auto mate = std::ranges::lower_bound(main.reflections, each.hkl, {}, &MergedReflection::hkl);
    if (mate == main.reflections.end() || mate->hkl != each.hkl) continue;
    ASSERT_EQ(mate->free_flag, each.free_flag);
    const gemmi::Miller opposite{-each.hkl[0], -each.hkl[1], -each.hkl[2]};
    const double at_peak = (peak.crystal.intensity(each.hkl) + peak.crystal.intensity(opposite)) / 2;
    dispersive.add_point(each.intensity.mean.value - mate->intensity.mean.value,
                         edge.crystal.intensity(each.hkl) - at_peak);
    if (at_peak > 1000) ratio.add_point(each.intensity.mean.value / mate->intensity.mean.value);
  }
  EXPECT_GT(dispersive.coefficient(), 0.85);
  EXPECT_NEAR(ratio.mean_x, 1, 0.02);
  const Json wavelengths = result.record["merge"]["wavelengths"];
  EXPECT_FALSE(wavelengths[0].contains("anomalous_d_min"));
  EXPECT_TRUE(wavelengths[1].contains("anomalous_d_min"));
  for (const Json& each : wavelengths) EXPECT_NEAR(each.value("isa", 0.0), 1 / peak.proportional_error, 6);
  EXPECT_EQ(result.record["merge"]["observations"], wavelengths[1]["observations"]);
  EXPECT_EQ(Merging({{result.folder / "unmerged.mtz"}}).data.by_wavelength.size(), 2);
}

TEST_F(Datasets, IncompleteWavelengthsAreAlsoMergedTogether) {
  PlantedSweep sweep{{}, 20};
  std::vector<UnmergedData> sweeps;
  for (; sweep.mounting < 3; ++sweep.mounting, sweep.wavelength += 0.01) sweeps.push_back(sweep.observe());
  const Merging result(given(in_one_file(sweeps)));
  EXPECT_EQ(result.findings(), Codes{"several_wavelengths"});
  ASSERT_EQ(result.data.by_wavelength.size(), 3);
  EXPECT_GT(result.data.merged.reflections.size(), 1.25 * result.data.by_wavelength[0].reflections.size());

  const TemporaryFolder used;
  for (const char* name : {"merged-1.01000.mtz", "merged-2.mtz"})
    std::filesystem::copy(result.folder / "merged.mtz", used / name);
  OutputFolder(used.path()).write_text("harker.log", "a later run");
  EXPECT_TRUE(std::filesystem::exists(used / "previous/1/merged-1.01000.mtz"));
  EXPECT_TRUE(std::filesystem::exists(used / "merged-2.mtz"));
}

TEST_F(Datasets, TheLimitOfEachDirectionIsMeasured) {
  PlantedSweep sweep{{"P 21 21 21", {68, 77, 89, 90, 90, 90}, 2.2, 3000, 90}};
  sweep.crystal.anisotropy = {-30, -10, 40, 0, 0, 0};
  const Merging result(given(sweep));
  EXPECT_EQ(result.findings(), Codes{"anisotropy"});
  const Json directions = result.record.json()["intensities"]["directions"];
  EXPECT_EQ(directions[2]["along"], Json::array({0, 0, 1}));
  EXPECT_EQ(directions[2]["from"], "cc_half");
  // The signal is the same where B / d^2 is.
  EXPECT_NEAR(directions[2]["d_min"].get<double>() / directions[1]["d_min"].get<double>(),
              std::sqrt(130.0 / 80), 0.1);
  EXPECT_LT(directions[0]["d_min"], directions[1]["d_min"]);
}

std::complex<double> structure_factor(const gemmi::Structure& model, const gemmi::Miller& hkl) {
  std::complex<double> sum;
  for (const gemmi::Op& operation : model.find_spacegroup()->operations()) {
    for (const gemmi::const_CRA site : model.first_model().all()) {
      const gemmi::Fractional place = model.cell.fractionalize(site.atom->pos);
      const auto [x, y, z] = operation.apply_to_xyz({place.x, place.y, place.z});
      sum += std::polar(1.0, 2 * pi * (hkl[0] * x + hkl[1] * y + hkl[2] * z));
    }
  }
  return sum;
}

TEST_F(Datasets, AModelInAnotherIndexingIsMovedToTheReference) {
  const gemmi::Structure atoms = read_model(source_path("examples/1hpv.pdb"));
  for (const auto& [crystal, triplet, models_group] :
       {std::tuple{PlantedCrystal{"P 31 2 1", {50, 50, 60, 90, 90, 120}, 4}, "-x,-y,z", "P 31 2 1"},
        {{"P 21 3", {60, 60, 60, 90, 90, 90}, 4}, "y,x,-z", "P 21 3"},
        {{"I 41", {60, 60, 70, 90, 90, 90}, 4}, "y,x,-z", "I 41"},
        {{"P 2 21 21", {38, 47, 59, 90, 90, 90}, 4}, "z,x,y", "P 21 21 2"},
        {{"C 1 2 1", {70, 36, 41, 90, 101, 90}, 4}, "x,y,x+z", "I 1 2 1"}}) {
    SCOPED_TRACE(crystal.group);
    Options options = given(crystal.merged(5));
    options.reference = path;
    Merging result(options);
    const Setting own{gemmi::find_spacegroup_by_name(models_group), gemmi::parse_triplet(triplet)};
    gemmi::Structure before = atoms;
    set_crystal(before, cell_in_setting(crystal.cell, own), *own.group);
    gemmi::Structure after = before;
    Setting setting = own;
    adopt_fit(result.run, result.data, setting, after);
    EXPECT_EQ(result.data.merged.group, crystal.space_group());
    EXPECT_EQ(after.find_spacegroup(), crystal.space_group());
    EXPECT_TRUE(after.cell.approx(crystal.cell, 1e-3));
    for (const gemmi::Miller& hkl : {gemmi::Miller{1, 3, 2}, {4, 2, 6}, {5, 1, 4}})
      EXPECT_NEAR(std::abs(structure_factor(after, hkl)),
                  std::abs(structure_factor(before, own.reindex.apply_to_hkl(hkl))), 0.05);
  }
}

}  // namespace
}  // namespace harker::testing
