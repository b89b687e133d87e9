#include "solve/refine/refine.hpp"

#include <gemmi/calculate.hpp>

#include "base/errors.hpp"
#include "compute/parallel.hpp"
#include "formats/models/model_file.hpp"
#include "solve/refine/free_atoms.hpp"
#include "solve/restraints/geometry.hpp"
#include "support/files.hpp"
#include "support/planted_crystal.hpp"

namespace harker {
namespace {

using testing::amplitudes_from;
using testing::rms_distance;
using testing::shake;
using testing::small_crystal;

bool has_finding(const Refinement& result, const std::string& code) {
  return std::ranges::count(result.findings, code, &Finding::code) > 0;
}

TEST(Refine, RecoversAShakenModelWithTheSameBytesOnAnyThreadCount) {
  const gemmi::Structure truth = small_crystal();
  const MergedData data = amplitudes_from(truth, 2.5);
  gemmi::Structure start = truth;
  shake(start, 0.4);
  for (const gemmi::CRA site : start.first_model().all()) site.atom->b_iso = 60;
  const Refinement result = refine(start, data, {});
  EXPECT_LT(result.r.free, 0.1);
  EXPECT_LT(rms_distance(result.model, truth), 0.16);
  EXPECT_LT(result.geometry.rmsz_bond, 1);
  EXPECT_LT(result.geometry.rmsz_angle, 1.3);
  EXPECT_TRUE(result.findings.empty());
  for (std::size_t i = 0; i < result.data.reflections.size(); ++i)
    ASSERT_EQ(result.maps.difference[i] == Complex(), result.data.reflections[i].is_free());
  with_threads(1, [&] { EXPECT_EQ(mmcif_text(refine(start, data, {}).model), mmcif_text(result.model)); });
}

TEST(Refine, PullsInAModelThatIsBentByMoreThanAnAngstrom) {
  const gemmi::Structure truth = small_crystal();
  gemmi::Structure start = truth;
  for (const gemmi::CRA site : start.first_model().all()) {
    const gemmi::Position x = site.atom->pos;
    site.atom->pos += gemmi::Position(std::sin(x.y / 6), std::sin(x.z / 6), std::sin(x.x / 6));
  }
  ASSERT_GT(rms_distance(start, truth), 1.1);
  const Refinement result = refine(start, amplitudes_from(truth, 2.5), {.waters = false});
  EXPECT_GT(result.r_start.free, 0.42);
  EXPECT_LT(result.r.free, 0.17);
  EXPECT_LT(rms_distance(result.model, truth), 0.4);
}

TEST(Refine, FindsTheLigandAndTheWatersThatWereLeftOut) {
  const gemmi::Structure truth = read_model(testing::source_path("examples/1hpv.pdb"));
  const gemmi::Chain& missing = truth.first_model().chains.at(2);
  gemmi::Structure start = truth;
  start.first_model().chains.resize(2);
  const Refinement result = refine(start, amplitudes_from(truth, 2.2), {});
  ASSERT_FALSE(result.blobs.empty());
  const gemmi::Residue& ligand = missing.residues.front();
  EXPECT_LT(result.blobs[0].blob.centre.dist(gemmi::calculate_center_of_mass(ligand).get()), 2.5);

  const auto is_near = [&](const gemmi::Residue& water, const gemmi::Residue& residue) {
    return std::ranges::any_of(residue.atoms, [&](const gemmi::Atom& atom) {
      return truth.cell.find_nearest_image(atom.pos, water.atoms[0].pos, gemmi::Asu::Any).dist() < 0.7;
    });
  };
  int right = 0;
  for (const gemmi::Residue& water : result.model.first_model().chains.at(2).residues) {
    EXPECT_FALSE(is_near(water, ligand));
    right += std::ranges::any_of(missing.residues,
                                 [&](const gemmi::Residue& real) { return is_near(water, real); });
  }
  EXPECT_GT(2 * right, std::ssize(missing.residues));
  EXPECT_GT(right, 0.9 * result.waters);
}

TEST(Refine, WatersThatStandInForALigandDoNotHideIt) {
  const gemmi::Structure truth = read_model(testing::source_path("examples/1hpv.pdb"));
  gemmi::Structure start = truth;
  std::vector<gemmi::Residue>& others = start.first_model().chains.at(2).residues;
  const gemmi::Residue ligand = others.front();
  others.erase(others.begin());
  for (std::size_t i = 0; i < ligand.atoms.size(); i += 2) {
    gemmi::Residue water = others.back();
    water.seqid.num = *water.seqid.num + 1;
    water.atoms[0].pos = ligand.atoms[i].pos;
    others.push_back(water);
  }
  const Refinement result = refine(start, amplitudes_from(truth, 2.6), {.waters = false});
  ASSERT_FALSE(result.blobs.empty());
  EXPECT_LT(result.blobs[0].blob.centre.dist(gemmi::calculate_center_of_mass(ligand).get()), 2.5);
  EXPECT_GT(result.blobs[0].blob.volume, 100);
}

TEST(Refine, HoldsAnUnknownLigandAndPrunesAFalseWaterUnlessToldNotTo) {
  gemmi::Structure model = small_crystal();
  const MergedData data = amplitudes_from(model, 2.6);
  model.first_model().chains[0].residues[5].name = "XYZ";
  const gemmi::Position far = gemmi::calculate_box(model).maximum;
  gemmi::Residue& water = model.first_model().chains.emplace_back("S").residues.emplace_back(
      gemmi::ResidueId{gemmi::SeqId(1, ' '), "", "HOH"});
  water.atoms.push_back({.name = "O", .element = gemmi::El::O, .pos = far});
  const Refinement kept = refine(model, data, {.waters = false});
  EXPECT_EQ(kept.waters, 1);
  EXPECT_TRUE(has_finding(kept, "no_dictionary"));
  const std::vector<gemmi::Atom>& before = model.first_model().chains[0].residues[5].atoms;
  const std::vector<gemmi::Atom>& after = kept.model.first_model().chains[0].residues[5].atoms;
  EXPECT_NEAR(after[5].pos.dist(after.back().pos), before[5].pos.dist(before.back().pos), 0.05);
  EXPECT_EQ(refine(model, data, {}).model.first_model().find_chain("S"), nullptr);
}

TEST(Refine, RecoversPlantedAnisotropy) {
  gemmi::Structure start = small_crystal();
  start.first_model().chains[0].residues.resize(30);
  gemmi::Structure truth = start;
  const auto planted = [](const gemmi::Atom& atom) {
    return static_cast<float>(0.05 * std::sin(atom.pos.x / 4));
  };
  for (const gemmi::CRA site : truth.first_model().all())
    site.atom->aniso = {0.2, 0.2, 0.2, planted(*site.atom), 0, 0};
  const Refinement result = refine(start, amplitudes_from(truth, 1.6), {.waters = false});
  ASSERT_TRUE(result.anisotropic);
  double error = 0;
  double size = 0;
  for (const gemmi::const_CRA site : result.model.first_model().all()) {
    error += gemmi::sq(site.atom->aniso.u12 - planted(*site.atom));
    size += gemmi::sq(planted(*site.atom));
  }
  EXPECT_LT(error, size / 3);
}

TEST(Refine, RecoversATwinFraction) {
  gemmi::Structure truth = small_crystal();
  set_crystal(truth, {52, 38, 50, 90, 90, 90}, *truth.find_spacegroup());
  const MergedData single = amplitudes_from(truth, 2.6);
  MergedData twin = single;
  for (MergedReflection& r : twin.reflections) {
    const gemmi::Miller hkl = gemmi::ReciprocalAsu(twin.group)
                                  .to_asu({r.hkl[0], -r.hkl[1], -r.hkl[2]}, twin.group->operations())
                                  .first;
    const auto mate = std::ranges::lower_bound(single.reflections, hkl, {}, &MergedReflection::hkl);
    r.amplitude.mean.value =
        std::sqrt(0.7F * gemmi::sq(r.amplitude.mean.value) + 0.3F * gemmi::sq(mate->amplitude.mean.value));
  }
  gemmi::Structure start = truth;
  shake(start, 0.2);
  const Refinement result = refine(start, twin, {.waters = false});
  EXPECT_NEAR(result.scale.twin_fraction, 0.3, 0.02);
  EXPECT_LT(result.r_start.free, 0.13);
  EXPECT_LT(result.r.free, 0.08);
}

TEST(Refine, TheAnomalousMapIsPositiveAtSulfurUnlessTheMatesAreSwapped) {
  const gemmi::Structure model = small_crystal();
  MergedData data = amplitudes_from(model, 3.0);
  const std::vector<gemmi::Miller> indices = amplitudes_of(data).indices();
  const std::vector<Scatterer> atoms = scatterers_of(model.first_model());
  const std::vector<Complex> f = structure_factors(atoms, data.cell, *data.group, indices);
  const std::vector<Complex> f2 =
      structure_factors(atoms, data.cell, *data.group, indices, {.anomalous_wavelength = 1.9});
  for (std::size_t i = 0; i < f.size(); ++i) {
    data.reflections[i].amplitude.plus = {std::abs(f[i] + Complex(0, 1) * f2[i]), 1};
    data.reflections[i].amplitude.minus = {std::abs(f[i] - Complex(0, 1) * f2[i]), 1};
  }
  const Refinement result = refine(model, data, {});
  EXPECT_GT(result.anomalous_z, 10);
  ASSERT_EQ(std::ssize(result.anomalous_peaks), std::ranges::count(atoms, gemmi::El::S, &Scatterer::element));
  for (const AnomalousPeak& peak : result.anomalous_peaks) {
    EXPECT_TRUE(peak.nearest_atom.starts_with('S')) << peak.nearest_atom;
    EXPECT_LT(peak.distance, 0.4);
  }
  for (MergedReflection& r : data.reflections) std::swap(r.amplitude.plus, r.amplitude.minus);
  EXPECT_TRUE(has_finding(refine(model, data, {}), "anomalous_sign"));
  gemmi::Structure without_sulfur = model;
  for (const gemmi::CRA site : without_sulfur.first_model().all())
    if (site.atom->element == gemmi::El::S) site.atom->element = gemmi::El::Si;
  EXPECT_TRUE(has_finding(refine(without_sulfur, data, {}), "anomalous_sign"));
}

TEST(Validation, NamesWhatWasPlanted) {
  gemmi::Structure alone = small_crystal();
  set_crystal(alone, {50, 50, 50, 90, 90, 90}, gemmi::get_spacegroup_p1());
  Refinement result = refine(alone, amplitudes_from(alone, 2.5), {.waters = false});
  EXPECT_TRUE(result.validation.centres.empty());
  EXPECT_TRUE(result.validation.peptides.empty());
  for (const Validation::Clash& clash : result.validation.clashes) EXPECT_GT(clash.distance, 2.5);
  ASSERT_EQ(result.validation.residues.size(), 99U);
  for (const Validation::Residue& residue : result.validation.residues) EXPECT_GT(residue.correlation, 0.95);

  Dictionary dictionary;
  const Topology topology = build_topology(result.model, dictionary);
  std::vector<gemmi::Residue>& residues = result.model.first_model().chains[0].residues;
  std::vector<gemmi::Atom>& alanine = residues[21].atoms;
  alanine.back().pos = alanine[1].pos * 2 - alanine.back().pos;
  residues[98].atoms.back().pos = residues[40].atoms.back().pos + gemmi::Position(1.5, 0, 0);
  std::vector<gemmi::Atom>& glycine = residues[50].atoms;
  const gemmi::Vec3 bond = gemmi::Vec3(glycine[0].pos - residues[49].atoms[2].pos).normalized();
  glycine[1].pos =
      glycine[0].pos + gemmi::Position(gemmi::rotate_about_axis(glycine[1].pos - glycine[0].pos, bond, 1));
  const FreeAtoms free(result.model, topology);
  result.geometry = geometry_quality(topology, free.atoms);
  const Validation planted = validate(result, topology, free);
  ASSERT_EQ(planted.centres.size(), 1U);
  EXPECT_EQ(planted.centres[0].atom, "CA of ALA A/22");
  EXPECT_TRUE(planted.centres[0].inverted);
  ASSERT_EQ(planted.peptides.size(), 1U);
  EXPECT_EQ(planted.peptides[0].residue, "GLY A/51");
  EXPECT_TRUE(std::ranges::any_of(planted.clashes, [](const Validation::Clash& clash) {
    return clash.first == "NH2 of ARG A/41" && clash.second.ends_with("PHE A/99") &&
           std::abs(clash.distance - 1.5) < 1e-3;
  }));
}

TEST(Validation, AResidueThatTheCrystalLacksCorrelatesWorst) {
  gemmi::Structure truth = small_crystal();
  truth.first_model().chains[0].residues[5].atoms.resize(5);
  const Refinement result = refine(small_crystal(), amplitudes_from(truth, 2.5), {.waters = false});
  EXPECT_EQ(std::ranges::min(result.validation.residues, {}, &Validation::Residue::correlation).name,
            "TRP A/6");
}

TEST(Refine, TooFewReflectionsAreAFailure) {
  const gemmi::Structure model = small_crystal();
  EXPECT_THROW(refine(model, amplitudes_from(model, 15), {}), ScienceFailure);
}

TEST(FreeAtoms, HydrogensRideAndAnAtomOnAnAxisStaysThere) {
  gemmi::Structure model = small_crystal();
  set_crystal(model, model.cell, gemmi::get_spacegroup_by_name("P 1 2 1"));
  gemmi::Residue& first = model.first_model().chains[0].residues[0];
  first.atoms.push_back(
      {.name = "HA", .element = gemmi::El::H, .pos = first.atoms[1].pos + gemmi::Position(1, 0, 0)});
  gemmi::Residue& ion = model.first_model().chains.emplace_back("Z").residues.emplace_back(
      gemmi::ResidueId{gemmi::SeqId(1, ' '), "", "ZN"});
  ion.atoms.push_back({.name = "ZN", .element = gemmi::El::Zn, .pos = {26.1, 3, 0.05}});
  Dictionary dictionary;
  const Topology topology = build_topology(model, dictionary);
  EXPECT_TRUE(topology.held.empty());

  FreeAtoms free(model, topology);
  for (Scatterer& atom : std::span(free.atoms).first(free.atoms.size() - 1))
    atom.position = {-atom.position.y, atom.position.x, atom.position.z};
  free.store();
  const std::vector<gemmi::Atom>& atoms = model.first_model().chains[0].residues[0].atoms;
  EXPECT_LT((atoms.back().pos - atoms[1].pos).dist(gemmi::Position(0, 1, 0)), 1e-6);
  EXPECT_LT(ion.atoms[0].pos.dist(gemmi::Position(26, 3, 0)), 1e-6);
  EXPECT_EQ(ion.atoms[0].occ, 0.5);
}

}  // namespace
}  // namespace harker
