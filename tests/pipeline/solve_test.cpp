
#include <gemmi/modify.hpp>
#include <nlohmann/json.hpp>

#include "base/atomic_file.hpp"
#include "formats/file_bytes.hpp"
#include "formats/models/model_file.hpp"
#include "formats/reflections/merged_writer.hpp"
#include "support/files.hpp"
#include "support/planted_crystal.hpp"

namespace harker::testing {
namespace {

class Solving : public ::testing::Test {
 protected:
  Solving() {
    MergedData data = amplitudes_from(crystal, 3.4);
    data.group = gemmi::find_spacegroup_by_name("P 2");
    write_merged_mtz(folder / "data.mtz", data);
  }

  Outcome harker(const std::string& command, const gemmi::Structure& model,
                 std::vector<std::string> more = {}) {
    write_bytes(folder / "model.cif", mmcif_text(model));
    more.insert(more.begin(),
                {command, folder / "data.mtz", "--model", folder / "model.cif", "-o", folder / "out"});
    return run_harker(more);
  }

  [[nodiscard]] nlohmann::json report() const {
    return nlohmann::json::parse(read_file(folder / "out/report.json"));
  }
  [[nodiscard]] bool wrote(const std::string& name) const {
    return std::filesystem::exists(folder / "out" / name);
  }

  [[nodiscard]] gemmi::Structure transformed(const gemmi::Mat33& matrix) const {
    gemmi::Structure model = crystal;
    gemmi::transform_pos_and_adp(model, {matrix, {9, 20, -4}});
    return model;
  }

  const gemmi::Structure crystal = small_crystal();
  const gemmi::Mat33 turn{0, 0, 1, 1, 0, 0, 0, 1, 0};
  TemporaryFolder folder;
};

TEST_F(Solving, TheWinningSpaceGroupReachesEveryOutput) {
  const Outcome outcome = harker("place", transformed(turn));
  ASSERT_EQ(outcome.status, 0) << outcome.output;
  EXPECT_EQ(report()["placement"]["verdict"], "solved");
  EXPECT_EQ(report()["placement"]["copies"], 1);
  EXPECT_EQ(report()["crystal"]["space_group"], "P 1 21 1");
  EXPECT_EQ(read_model(folder / "out/placed.cif").find_spacegroup(), crystal.find_spacegroup());
  EXPECT_FALSE(wrote("refined.cif"));
}

TEST_F(Solving, AModelInPlaceIsNotSearchedFor) {
  ASSERT_EQ(harker("place", crystal).status, 0);
  EXPECT_EQ(report()["placement"]["verdict"], "already placed");
  EXPECT_LT(rms_distance(read_model(folder / "out/placed.cif"), crystal), 1e-3);
}

TEST_F(Solving, AWrongModelFailsAndLeavesNoResult) {
  gemmi::Structure scrambled = transformed(turn);
  shake(scrambled, 6);
  const Outcome outcome =
      harker("run", scrambled, {"--copies", "1", "--space-group", "P21", "--resolution", "4"});
  EXPECT_EQ(outcome.status, 1) << outcome.output;
  EXPECT_EQ(wrote("candidate.cif"), report()["placement"]["verdict"] == "uncertain");
  EXPECT_TRUE(wrote("merged.mtz"));
  for (const char* name : {"placed.cif", "refined.cif", "refined.mtz", "2fofc.ccp4"})
    EXPECT_FALSE(wrote(name)) << name;
}

TEST_F(Solving, ADoubtIsLiftedByTheFreeSet) {
  const Outcome outcome = harker("run", transformed(turn), {"--copies", "2", "--resolution", "4"});
  ASSERT_EQ(outcome.status, 0) << outcome.output;
  EXPECT_EQ(report()["placement"]["verdict"], "solved");
  EXPECT_GT(report()["placement"]["trial_free_llg"], 10);
  EXPECT_EQ(report()["placement"]["trial_r_free"], report()["refinement"]["r_free"]);
  EXPECT_NE(outcome.output.find("fewer copies"), std::string::npos);
}

TEST_F(Solving, AModelInPlaceGetsTheCopyThatItLacks) {
  gemmi::Structure model = read_model(source_path("examples/1hpv.pdb"));
  write_merged_mtz(folder / "data.mtz", amplitudes_from(model, 3));
  model.first_model().chains.resize(1);
  const Outcome outcome = harker("place", model);
  ASSERT_EQ(outcome.status, 0) << outcome.output;
  EXPECT_EQ(report()["placement"]["verdict"], "solved");
  EXPECT_EQ(report()["placement"]["copies"], 2);
  EXPECT_LT(rms_distance(read_model(folder / "out/placed.cif"), model), 0.3);
}

TEST_F(Solving, ASolutionThatLacksACopyAndHalfOfTheCrystalIsNotSolved) {
  gemmi::Structure dimer = read_model(source_path("examples/1hpv.pdb"));
  gemmi::Structure scrambled = dimer;
  shake(scrambled, 6);
  dimer.first_model().chains[1] = scrambled.first_model().chains[1];
  write_merged_mtz(folder / "data.mtz", amplitudes_from(dimer, 3.4));
  const Outcome outcome = harker("place", transformed(turn), {"--copies", "2", "--space-group", "P61"});
  EXPECT_EQ(outcome.status, 1) << outcome.output;
  EXPECT_NE(outcome.output.find("much of the crystal is unexplained"), std::string::npos) << outcome.output;
  EXPECT_TRUE(wrote("candidate.cif"));
}

TEST_F(Solving, AModelWithoutAPolymerIsRefusedByName) {
  gemmi::Structure solvent = read_model(source_path("examples/1hpv.pdb"));
  for (gemmi::Chain& chain : solvent.first_model().chains)
    std::erase_if(chain.residues, [](const gemmi::Residue& residue) { return !residue.is_water(); });
  const Outcome outcome = harker("place", solvent);
  EXPECT_EQ(outcome.status, 2);
  EXPECT_NE(outcome.output.find("model.cif: it holds no protein"), std::string::npos) << outcome.output;
}

}  // namespace
}  // namespace harker::testing
