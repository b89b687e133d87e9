#include <gemmi/ccp4.hpp>
#include <gemmi/modify.hpp>
#include <gemmi/mtz.hpp>
#include <nlohmann/json.hpp>

#include "base/atomic_file.hpp"
#include "compute/device.hpp"
#include "formats/file_bytes.hpp"
#include "formats/models/model_file.hpp"
#include "formats/reflections/merged_writer.hpp"
#include "pipeline/refinement.hpp"
#include "support/files.hpp"
#include "support/planted_crystal.hpp"

namespace harker {
namespace {

class RefineCommand : public ::testing::Test {
 protected:
  testing::Outcome run(const std::vector<std::string>& more = {}) {
    write_merged_mtz(folder / "data.mtz", data);
    write_bytes(folder / "model.cif", mmcif_text(model));
    std::vector<std::string> arguments{"refine", folder / "data.mtz", "--model", folder / "model.cif",
                                       "-o",     folder / "out"};
    arguments.insert(arguments.end(), more.begin(), more.end());
    return testing::run_harker(arguments);
  }
  [[nodiscard]] std::string report() const { return read_file(folder / "out/report.json"); }

  testing::TemporaryFolder folder;
  gemmi::Structure model = read_model(testing::source_path("examples/1hpv.pdb"));
  MergedData data = testing::amplitudes_from(model, 3.0);
};

TEST_F(RefineCommand, ReindexesTheDataAndWritesMapsThatShowTheModel) {
  const std::size_t complete = data.reflections.size();
  data = in_setting(data, {&gemmi::get_spacegroup_by_name("P 65"), gemmi::parse_triplet("y,x,-z")});
  std::erase_if(data.reflections,
                [&](const MergedReflection& r) { return data.cell.calculate_d(r.hkl) > 15; });
  ASSERT_EQ(run().status, 0);
  const gemmi::Structure refined = read_model(folder / "out/refined.pdb");
  EXPECT_EQ(refined.spacegroup_hm, "P 61");
  EXPECT_LT(testing::rms_distance(refined, model), 0.25);
  const double r_free = nlohmann::json::parse(report())["refinement"]["r_free"];
  EXPECT_LT(r_free, 0.12);
  EXPECT_EQ(read_model(folder / "out/refined.cif").meta.refinement.at(0).r_free, r_free);

  const gemmi::Mtz mtz = gemmi::read_mtz_file(folder / "out/refined.mtz");
  EXPECT_EQ(mtz.nreflections, complete);
  for (const float f : *mtz.column_with_label("FWT")) ASSERT_FALSE(std::isnan(f));
  EXPECT_EQ(mtz.column_with_label("FAN"), nullptr);

  gemmi::Ccp4<float> map;
  map.read_ccp4_file(folder / "out/2fofc.ccp4");
  map.setup(NAN);
  EXPECT_NEAR(gemmi::calculate_data_statistics(map.grid.data).rms / map.hstats.rms, 1, 0.03);
  for (const gemmi::Residue& residue : refined.first_model().chains[0].residues)
    ASSERT_GT(map.grid.interpolate_value(residue.get_c()->pos), map.hstats.rms);
}

TEST_F(RefineCommand, RefusesAModelThatIsNotInPlace) {
  gemmi::transform_pos_and_adp(model, {{0, 0, 1, 1, 0, 0, 0, 1, 0}, {}});
  const testing::Outcome outcome = run();
  EXPECT_EQ(outcome.status, 2);
  EXPECT_NE(outcome.output.find("model.cif"), std::string::npos);
}

TEST_F(RefineCommand, WarnsOfNewFlagsAndUsesALigandsDictionary) {
  for (MergedReflection& reflection : data.reflections) reflection.free_flag = no_flag;
  gemmi::Residue& ligand = model.first_model().chains[2].residues[0];
  ligand.atoms = {*ligand.find_atom("C1", '*'), *ligand.find_atom("O6", '*')};
  write_bytes(
      folder / "ligand.cif",
      "data_comp_478\nloop_ _chem_comp_atom.comp_id _chem_comp_atom.atom_id _chem_comp_atom.type_symbol\n"
      "478 C1 C\n478 O6 O\nloop_ _chem_comp_bond.comp_id _chem_comp_bond.atom_id_1 "
      "_chem_comp_bond.atom_id_2\n"
      "_chem_comp_bond.value_dist _chem_comp_bond.value_dist_esd\n478 C1 O6 1.7 0.005\n");
  ASSERT_EQ(run({"--ligand", folder / "ligand.cif"}).status, 0);
  EXPECT_NE(report().find("new_free_set"), std::string::npos);
  EXPECT_EQ(report().find("no_dictionary"), std::string::npos);
  const std::vector<gemmi::Atom> atoms =
      read_model(folder / "out/refined.cif").first_model().chains.at(2).residues.at(0).atoms;
  EXPECT_NEAR(atoms.at(0).pos.dist(atoms.at(1).pos), 1.7, 0.02);
  EXPECT_EQ(run({"--ligand", folder / "model.cif"}).status, 2);
}

TEST_F(RefineCommand, NewFlagsAreNoConcernForAModelFromAnotherCrystalForm) {
  for (MergedReflection& reflection : data.reflections) reflection.free_flag = no_flag;
  write_merged_mtz(folder / "data.mtz", data);
  for (const bool same_form : {true, false}) {
    if (!same_form) set_crystal(model, {90, 90, 90, 90, 90, 90}, gemmi::get_spacegroup_p1());
    write_bytes(folder / "model.cif", mmcif_text(model));
    ASSERT_EQ(testing::run_harker({"run", folder / "data.mtz", "--model", folder / "model.cif", "--no-waters",
                                   "-o", folder / "out"})
                  .status,
              0);
    ASSERT_LT(nlohmann::json::parse(report())["refinement"]["r_work_start"], 0.25);
    EXPECT_EQ(report().find("new_free_set") != std::string::npos, same_form);
  }
}

TEST_F(RefineCommand, WritesAFittedLigandApartFromTheModel) {
  model.first_model().chains[2].residues.resize(1);
  gemmi::Residue ion = model.first_model().chains[2].residues[0];
  const gemmi::Position site = ion.find_atom("S1", '*')->pos;
  ion.atoms = {{.name = "I1", .element = gemmi::El::I, .pos = site}};
  model.first_model().chains[2].residues = {ion};
  data = testing::amplitudes_from(model, 3.0);
  model.first_model().chains.resize(2);
  write_bytes(folder / "ligand.cif",
              "data_comp_IOD\nloop_ _chem_comp_atom.comp_id _chem_comp_atom.atom_id "
              "_chem_comp_atom.type_symbol\nIOD I I\n");
  ASSERT_EQ(run({"--ligand", folder / "ligand.cif"}).status, 0);
  const gemmi::Structure fit = read_model(folder / "out/ligand-fit.cif");
  EXPECT_LT(fit.first_model().chains.at(0).residues.at(0).atoms.at(0).pos.dist(site), 0.8);
  EXPECT_NE(read_file(folder / "out/ligand-fit.cif").find("real_space_correlation"), std::string::npos);
  EXPECT_GT(nlohmann::json::parse(report())["ligand_fits"][0]["correlation"], 0.9);
  EXPECT_EQ(report().find("ligand_not_in_model"), std::string::npos);
  EXPECT_EQ(read_file(folder / "out/refined.cif").find("IOD"), std::string::npos);
}

TEST(RefinementStage, GoesOnWithTheCpuWheneverTheDeviceFails) {
  gemmi::Structure model = testing::small_crystal();
  model.first_model().chains[0].residues.resize(20);
  const MergedData data = testing::amplitudes_from(model, 4.0);
  const Refinement expected = refine(model, data, {});
  const testing::TemporaryFolder folder;
  Options options;
  options.device = DeviceChoice::Cuda;
  for (const int operations : {0, 20, 45, 110}) {
    Console console(true);
    Record record(console);
    OutputFolder output(folder / "out");
    harker::Run run{options, record, output, Device::host_executor()};
    run.card->fail_after(operations);
    EXPECT_EQ(refine_placed(run, data, model).maps.density, expected.maps.density);
    EXPECT_EQ(record.json()["device"]["refine"], "cpu");
    EXPECT_EQ(record.json()["findings"][0]["code"], "gpu_failed");
  }
}

}  // namespace
}  // namespace harker
