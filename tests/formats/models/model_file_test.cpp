#include "formats/models/model_file.hpp"

#include <gemmi/calculate.hpp>

#include "base/atomic_file.hpp"
#include "base/errors.hpp"
#include "support/files.hpp"

namespace harker {
namespace {

gemmi::Structure read_text(std::string_view text) {
  const testing::TemporaryFolder folder;
  write_bytes(folder / "model", text);
  return read_model(folder / "model");
}

const std::string alanine =
    "ATOM      1 N    ALA A   1       1.000   0.000   0.000  1.00 20.00\r\n"
    "ATOM      2 CA   ALA A   1       2.400   0.000   0.000  1.00 20.00\r\n"
    "ATOM      3 CB   ALA A   1       3.000   1.400   0.000  1.00 20.00\r\n";

TEST(ModelFile, OldLineNumbersAreNotTakenForElements) {
  const gemmi::Structure model = read_model(testing::source_path("examples/1hpv.pdb"));
  EXPECT_EQ(model.spacegroup_hm, "P 61");
  EXPECT_EQ(model.first_model().chains[0].residues.size(), 99);
  for (const gemmi::const_CRA site : model.first_model().all())
    ASSERT_EQ(site.atom->element.name(), site.atom->name.substr(0, 1));
}

TEST(ModelFile, AByteOrderMarkAndMissingColumnsAreTolerated) {
  const gemmi::Structure model = read_text("\xef\xbb\xbf" + alanine);
  EXPECT_FALSE(model.cell.is_crystal());
  const std::vector<gemmi::Atom>& atoms = model.first_model().chains.at(0).residues.at(0).atoms;
  ASSERT_EQ(atoms.size(), 3);
  EXPECT_EQ(atoms[1].element, gemmi::El::C);
}

TEST(ModelFile, CopiesAreGeneratedUnlessTheFileListsThem) {
  const std::string matrix =
      "MTRIX1   1  1.000000  0.000000  0.000000       20.00000\n"
      "MTRIX2   1  0.000000  1.000000  0.000000        0.00000\n"
      "MTRIX3   1  0.000000  0.000000  1.000000        0.00000\n";
  gemmi::Structure model = read_text(matrix + alanine);
  ASSERT_EQ(model.first_model().chains.size(), 2);
  gemmi::Atom& copied = model.first_model().chains[1].residues[0].atoms[0];
  EXPECT_NEAR(copied.pos.x, 21, 1e-6);

  copied.pos.x += 0.5;
  model.ncs.clear();
  EXPECT_EQ(read_text(matrix + *pdb_text(model)).first_model().chains.size(), 2);
}

TEST(ModelFile, BothFormatsComeBackAsWritten) {
  const gemmi::Structure model = read_model(testing::source_path("examples/1hpv.pdb"));
  for (const std::string& text : {mmcif_text(model), *pdb_text(model)}) {
    const gemmi::Structure again = read_text(text);
    EXPECT_EQ(again.find_spacegroup(), model.find_spacegroup());
    EXPECT_EQ(gemmi::count_atom_sites(again), gemmi::count_atom_sites(model));
    EXPECT_LT(gemmi::calculate_center_of_mass(again).get().dist(gemmi::calculate_center_of_mass(model).get()),
              1e-6);
  }
}

TEST(ModelFile, ALongChainNameDoesNotFitThePdbFormat) {
  gemmi::Structure model = read_text(alanine);
  model.first_model().chains[0].name = "HEAVY";
  EXPECT_FALSE(pdb_text(model));
  EXPECT_EQ(read_text(mmcif_text(model)).first_model().chains[0].name, "HEAVY");
}

TEST(ModelFile, FilesWithoutUsableAtomsAreRefused) {
  EXPECT_THROW(read_text("a shopping list\n"), InputError);
  EXPECT_THROW(read_text("data_x\nloop_\n_a.b\n_a.c\n1\n"), InputError);
  EXPECT_THROW(read_text("ATOM      1  N   ALA A   1         nan   0.000   0.000  1.00 20.00\n"), InputError);
}

}  // namespace
}  // namespace harker
