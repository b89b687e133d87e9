#include "solve/place/placement.hpp"

#include <gemmi/modify.hpp>
#include <gemmi/stats.hpp>
#include <span>

#include "base/units.hpp"
#include "compute/parallel.hpp"
#include "formats/models/model_file.hpp"
#include "solve/place/domains.hpp"
#include "solve/place/existing.hpp"
#include "solve/place/free_fit.hpp"
#include "solve/place/search_model.hpp"
#include "solve/place/sequence.hpp"
#include "solve/scattering/model_fit.hpp"
#include "support/files.hpp"
#include "support/planted_crystal.hpp"
#include "support/planted_data.hpp"

namespace harker::testing {
namespace {

const gemmi::SpaceGroup* group(const char* name) { return gemmi::find_spacegroup_by_name(name); }

const gemmi::Structure& protease() {
  static const gemmi::Structure model = read_model(source_path("examples/1hpv.pdb"));
  return model;
}

const MergedData& protease_data() {
  static const MergedData data = amplitudes_from(protease(), 3);
  return data;
}

gemmi::Structure moved(gemmi::Structure model, const Vector3& turn, const Vector3& shift) {
  gemmi::transform_pos_and_adp(model, {to_gemmi_matrix(rotation_by(turn)), to_gemmi_vector(shift)});
  return model;
}

gemmi::Structure displaced(std::size_t chains) {
  gemmi::Structure model = moved(protease(), {1, -2, 0.5}, {40, -30, 7});
  model.first_model().chains.resize(chains);
  shake(model, 0.5);
  return model;
}

double r_free_of(const Placement& placement, const MergedData& data) {
  return r_factors(placement.model.first_model(), in_setting(data, placement.setting)).free;
}

TEST(Placement, OneChainFindsBothCopiesAndTheHandAndTheyFormTheDimer) {
  const gemmi::Structure chain = displaced(1);
  const Placement placement = place_models(in_setting(protease_data(), {group("P 65")}),
                                           {group("P 65"), group("P 61"), group("P 6")}, {{&chain}});
  ASSERT_EQ(placement.verdict, Verdict::Solved);
  EXPECT_EQ(placement.setting.group, group("P 61"));
  EXPECT_LT(r_free_of(placement, protease_data()), 0.35);
  const std::vector<gemmi::Chain>& chains = placement.model.first_model().chains;
  ASSERT_EQ(chains.size(), 2);
  EXPECT_NE(chains[0].name, chains[1].name);
  const auto catalytic = [](const gemmi::Chain& c) { return place::anchor_of(c.residues[24]); };
  EXPECT_LT(catalytic(chains[0]).dist(catalytic(chains[1])), 8);
  EXPECT_LT(placement.pieces[1].r, placement.pieces[0].r - 0.05);
  EXPECT_LT(placement.standing.unexplained_share, 0.1);
}

TEST(Placement, TheNumberOfCopiesIsObeyed) {
  const gemmi::Structure chain = displaced(1);
  const Placement fewer = place_models(protease_data(), {group("P 61")}, {{&chain, 1}});
  EXPECT_EQ(fewer.copies, 1);
  EXPECT_EQ(fewer.verdict, Verdict::Solved);
  EXPECT_GT(fewer.standing.unexplained_share, 0.3) << "the other copy shows in the difference map";
  const Placement more = place_models(protease_data(), {group("P 61")}, {{&chain, 3}});
  EXPECT_EQ(more.copies, 2);
  EXPECT_TRUE(more.standing.lacks_copies);
}

TEST(Placement, TheBetterOfTwoModelsOfOneSequenceWins) {
  gemmi::Structure worse = displaced(1);
  shake(worse, 0.7);
  const gemmi::Structure better = displaced(1);
  const Placement placement = place_models(protease_data(), {group("P 61")}, {{&worse}, {&better}});
  ASSERT_EQ(placement.pieces.size(), 2);
  for (const PlacedPiece& piece : placement.pieces) EXPECT_EQ(piece.model, 1);
  EXPECT_TRUE(placement.absent_models.empty());
}

TEST(Placement, AFixedChainStaysWithItsWatersAndTheOtherJoinsIt) {
  gemmi::Structure fixed = protease();
  std::vector<gemmi::Chain>& chains = fixed.first_model().chains;
  chains.erase(chains.begin() + 1);
  const gemmi::Structure chain = displaced(1);
  const Placement placement = place_models(protease_data(), {group("P 61")}, {{&chain}}, {&fixed});
  ASSERT_EQ(placement.verdict, Verdict::Solved);
  EXPECT_EQ(placement.copies, 1);
  ASSERT_EQ(placement.model.first_model().chains.size(), chains.size() + 1);
  EXPECT_EQ(rms_distance(placement.model, fixed), 0);
  EXPECT_LT(place::anchor_of(placement.model.first_model().chains.back().residues[24])
                .dist(place::anchor_of(protease().first_model().chains[1].residues[24])),
            1.5);
}

TEST(Placement, ADimerOnATwofoldAxisLeavesOneChain) {
  // The dimer's own axis is brought onto b of a C 2 cell.
  gemmi::Structure crystal = protease();
  const auto centre = [&](std::size_t residue) -> Vector3 {
    const auto& chains = protease().first_model().chains;
    return to_eigen(place::anchor_of(chains[0].residues[residue]) +
                    place::anchor_of(chains[1].residues[residue])) /
           2;
  };
  const Eigen::AngleAxisd turn(Eigen::Quaterniond::FromTwoVectors(centre(49) - centre(97), Vector3::UnitY()));
  crystal = moved(crystal, turn.angle() * turn.axis(), -(turn * centre(97)));
  crystal.first_model().chains.resize(1);
  set_crystal(crystal, {75, 48, 58, 90, 96, 90}, *group("C 2"));
  const MergedData data = amplitudes_from(crystal, 3.2);
  const gemmi::Structure dimer = displaced(2);
  const Placement placement = place_models(data, {data.group}, {{&dimer}});
  ASSERT_EQ(placement.verdict, Verdict::Solved);
  EXPECT_TRUE(placement.steps.front().accepted) << "as a dimer";
  EXPECT_EQ(placement.model.first_model().chains.size(), 1);
  EXPECT_LT(r_free_of(placement, data), 0.35);
}

TEST(Placement, IntensitiesOfNoMoleculeAreNeverSolved) {
  const MergedData data = PlantedCrystal{"P 21", {34, 37, 42, 90, 101, 90}, 3.6}.merged(1);
  MergedData amplitudes = data;
  for (MergedReflection& reflection : amplitudes.reflections)
    reflection.amplitude.mean = {std::sqrt(std::abs(reflection.intensity.mean.value)), 0.1F};
  const gemmi::Structure chain = displaced(1);
  const Placement placement = place_models(amplitudes, {data.group}, {{&chain}});
  EXPECT_NE(placement.verdict, Verdict::Solved);
  EXPECT_GT(placement.steps.back().orientations, 1000) << "only after a long search";
  EXPECT_LT(placement.llg, 30) << "the logarithm of the number of placements is about 23";
}

TEST(Placement, TwoCopiesAPseudoTranslationApartAreFoundAsOne) {
  gemmi::Structure crystal = small_crystal();
  set_crystal(crystal, {52, 38, 104, 90, 97, 90}, *group("P 21"));
  gemmi::Chain& partner = crystal.first_model().chains.emplace_back(
      moved(small_crystal(), {0, 0.03, 0.02}, {-3, 5, 50}).first_model().chains[0]);
  partner.name = "B";
  const MergedData data = amplitudes_from(crystal, 3.2);
  const gemmi::Structure chain = displaced(1);
  const Placement placement = place_models(data, {group("P 2"), group("P 21")}, {{&chain, 2}});
  ASSERT_EQ(placement.verdict, Verdict::Solved);
  EXPECT_EQ(placement.setting.group, group("P 21"));
  EXPECT_GT(placement.steps.front().llg, 0.9 * placement.llg) << "both in the first step";
  EXPECT_LT(r_free_of(placement, data), 0.35);
}

TEST(Placement, TheSolutionMovesToTheOriginAndIndexingOfAnIsomorphousModel) {
  gemmi::Structure chain = moved(protease(), {0.02, 0, 0}, {0.5, 0, 0});
  chain.first_model().chains.resize(1);
  const MergedData other = in_setting(protease_data(), {group("P 61"), gemmi::parse_triplet("y,x,-z")});
  for (const MergedData* data : {&protease_data(), &other}) {
    const Placement placement = place_models(*data, {data->group}, {{&chain, 2}});
    ASSERT_TRUE(placement.is_on_input_origin);
    EXPECT_LT(r_free_of(placement, *data), 0.2);
    const auto is_at_home = [&](const gemmi::Chain& placed) {
      return place::anchor_of(placed.residues[50])
                 .dist(place::anchor_of(chain.first_model().chains[0].residues[50])) < 2;
    };
    EXPECT_TRUE(std::ranges::any_of(placement.model.first_model().chains, is_at_home));
  }
  EXPECT_EQ(place_models(other, {other.group}, {{&chain, 2}}, {.may_reindex = false}).setting.reindex,
            gemmi::Op::identity());
}

TEST(FreeFit, TellsAWrongAPartialAndAWholeModelApart) {
  const MergedData data = amplitudes_from(small_crystal(), 2);
  const auto fit_of = [&](const gemmi::Structure& model) { return free_fit_of(model.first_model(), data); };
  gemmi::Structure half = small_crystal();
  half.first_model().chains[0].residues.resize(50);
  const FreeFit whole = fit_of(small_crystal());
  const FreeFit partial = fit_of(half);
  EXPECT_FALSE(fit_of(displaced(1)).is_beyond_chance());
  EXPECT_TRUE(partial.is_beyond_chance());
  EXPECT_NEAR(partial.sigma_a, std::sqrt(0.5), 0.1);
  EXPECT_TRUE(whole.leaves_little_out());
  EXPECT_TRUE(whole.clearly_beats(partial));
  EXPECT_FALSE(whole.clearly_beats(whole));
  EXPECT_FALSE((FreeFit{7, 0.6}.is_beyond_chance()));
  EXPECT_TRUE((FreeFit{7, 0.6}.is_beyond_chance(4)));
  EXPECT_FALSE((FreeFit{4, 0.6}.is_beyond_chance(100)));
}

TEST(FreeFit, AWrongModelGainsNothingByExplainingAPseudoTranslation) {
  const auto paired = [](gemmi::Structure model) {
    model.first_model().chains.push_back(moved(model, Vector3::Zero(), {-3, 5, 50}).first_model().chains[0]);
    set_crystal(model, {52, 38, 104, 90, 97, 90}, *group("P 1"));
    return model;
  };
  const MergedData data = amplitudes_from(paired(small_crystal()), 3);
  EXPECT_LT(free_fit_of(paired(displaced(1)).first_model(), data).gain,
            free_fit_of(paired(small_crystal()).first_model(), data).gain / 20);
  EXPECT_FALSE(free_fit_of(paired(displaced(1)).first_model(), data).is_beyond_chance());
}

TEST(Placement, NeitherTheThreadCountNorTheFreeSetMovesAnAtom) {
  const gemmi::Structure chain = displaced(1);
  const auto placed = [&](const MergedData& data, int threads) {
    std::string text;
    with_threads(threads, [&] { text = mmcif_text(place_models(data, {data.group}, {{&chain}}).model); });
    return text;
  };
  MergedData scrambled = protease_data();
  for (MergedReflection& reflection : scrambled.reflections)
    if (reflection.is_free()) reflection.amplitude.mean.value = 100;
  EXPECT_EQ(placed(protease_data(), 1), placed(scrambled, 2));
}

TEST(ExistingFit, AModelInPlaceIsLeftAsItIs) {
  const auto fit = find_existing_fit(in_setting(protease_data(), {group("P 6")}), {group("P 6")},
                                     OwnGroup::Allowed, protease());
  ASSERT_TRUE(fit);
  EXPECT_EQ(fit->setting.group, group("P 61"));
  EXPECT_EQ(fit->setting.reindex, gemmi::Op::identity());
  EXPECT_EQ(rms_distance(fit->model, protease()), 0);
}

TEST(ExistingFit, TheOtherIndexingIsUndoneAndASmallShiftRefined) {
  const MergedData other = in_setting(protease_data(), {group("P 61"), gemmi::parse_triplet("y,x,-z")});
  const auto fit = find_existing_fit(other, {other.group}, OwnGroup::Allowed,
                                     moved(protease(), {0, 0, 0.02}, {0.5, -0.4, 0}));
  ASSERT_TRUE(fit);
  EXPECT_LT(rms_distance(fit->model, protease()), 0.15);
  EXPECT_LT(r_factors(fit->model.first_model(), in_setting(other, fit->setting)).free, 0.12);
}

TEST(ExistingFit, AnotherChoiceOfAxesIsUndone) {
  const gemmi::Structure crystal = small_crystal();
  const MergedData other = in_setting(amplitudes_from(crystal, 3.2),
                                      {crystal.find_spacegroup(), gemmi::parse_triplet("z,y,-x-z")});
  const auto fit = find_existing_fit(other, {other.group}, OwnGroup::Allowed, crystal);
  ASSERT_TRUE(fit);
  EXPECT_NEAR(fit->model.cell.beta, crystal.cell.beta, 1e-6);
  EXPECT_LT(r_factors(fit->model.first_model(), in_setting(other, fit->setting)).free, 0.08);
}

TEST(ExistingFit, AModelThatIsDisplacedOrInARefusedGroupDoesNotFit) {
  const MergedData& data = protease_data();
  EXPECT_FALSE(find_existing_fit(data, {data.group}, OwnGroup::Allowed, displaced(2)));
  EXPECT_FALSE(find_existing_fit(data, {data.group}, OwnGroup::Allowed,
                                 moved(protease(), Vector3::Zero(), {protease().cell.a / 2, 0, 0})))
      << "although its two-fold screw mate is still right";
  const auto refused =
      find_existing_fit(in_setting(data, {group("P 65")}), {group("P 65")}, OwnGroup::Refused, protease());
  EXPECT_TRUE(!refused || refused->setting.group == group("P 65"));
}

TEST(SearchModel, OnlyOneConformerOfThePolymersIsKeptAndTheRestIsNamed) {
  gemmi::Structure model = protease();
  std::vector<gemmi::Atom>& atoms = model.first_model().chains[0].residues[5].atoms;
  atoms.back().altloc = 'A';
  atoms.insert(atoms.end(), 2, gemmi::Atom(atoms.back()));
  atoms.end()[-2].altloc = 'B';
  atoms.back().element = gemmi::El::H;
  const place::SearchModel prepared = place::prepare_for_search(model);
  EXPECT_EQ(prepared.notes,
            (std::vector<std::string>{"dropped 1 hydrogens", "dropped 80 waters", "dropped 35 atoms of 478",
                                      "dropped 1 atoms of alternative conformers"}));
  EXPECT_EQ(scatterers_of(prepared.structure.first_model()).size(), 1516);
}

TEST(SearchModel, ConfidenceBecomesBAndUnsureResiduesGo) {
  gemmi::Structure model = displaced(1);
  for (const gemmi::CRA site : model.first_model().all()) {
    const int number = *site.residue->seqid.num;
    site.atom->b_iso = number <= 8 || number > 92 ? 40 : 95;
  }
  const place::SearchModel prepared = place::prepare_for_search(model);
  const std::vector<gemmi::Residue>& residues = prepared.structure.first_model().chains[0].residues;
  ASSERT_EQ(residues.size(), 84);
  EXPECT_NEAR(residues[0].atoms[0].b_iso, 8 * pi * pi / 3 * square(1.5 / std::numbers::e), 1e-3);
  const Placement placement = place_models(amplitudes_from(protease(), 2.2), {group("P 61")}, {{&model, 1}});
  const auto mean_b = [](const gemmi::Structure& structure) {
    gemmi::Variance b;
    for (const gemmi::const_CRA site : structure.first_model().all()) b.add_point(site.atom->b_iso);
    return b.mean_x;
  };
  EXPECT_NEAR(mean_b(placement.model), mean_b(protease()), 0.35 * mean_b(protease())) << "by the Wilson plot";
}

TEST(SearchModel, ASequenceDropsInsertionsAndCutsBackDifferingSideChains) {
  place::SearchModel model = place::prepare_for_search(displaced(1));
  // Two residues longer at the start, with W6F and Q7G, and without residues 37 to 40.
  place::prune_to_sequences(
      model,
      {"MKVLAAGIVGLLLSSWHE",
       "GSPQITLFGRPLVTIKIGGQLKEALLDTGADDTVLEEMRWKPKMIGGIGGFIKVRQYDQILIEICGHKAIGTVLVGPTPVNIIGRNLLTQIGCTLNF"});
  const std::vector<gemmi::Residue>& residues = model.structure.first_model().chains[0].residues;
  ASSERT_EQ(residues.size(), 95);
  EXPECT_EQ(residues[5].name + residues[5].seqid.str(), "PHE8");
  EXPECT_EQ(residues[5].atoms.back().name, "CG");
  EXPECT_EQ(residues[6].atoms.size(), 4);
  EXPECT_EQ(residues[7].atoms.size(), 11);
  EXPECT_NEAR(model.identity.value_or(0), 93. / 97, 1e-6);
  EXPECT_NEAR(place::expected_rmsd(model).value_or(0), 0.39, 0.01);
  const double molecule = 100 * 135;
  EXPECT_NEAR(place::likeliest_occupancy({std::string(100, 'A')}, 7 * molecule / 1.1), 3 * 1.1 / 7, 1e-6);
}

TEST(SearchModel, AnAlternativeIsSuperposedOnItsCore) {
  place::SearchModel model = place::prepare_for_search(small_crystal());
  gemmi::Structure other = displaced(1);
  for (gemmi::Residue& residue : std::span(other.first_model().chains[0].residues).first(10))
    gemmi::transform_pos_and_adp(residue, {{}, {12, 0, 0}});
  ASSERT_TRUE(place::add_to_ensemble(model, place::prepare_for_search(other)));
  const auto middle = [&](int member) {
    return place::anchor_of(model.structure.models[member].chains[0].residues[50]);
  };
  EXPECT_LT(middle(0).dist(middle(1)), 1.2);
}

TEST(SearchModel, AnEnsembleKeepsOnlyTheMembersThatLieOnTheFirst) {
  gemmi::Structure model = displaced(1);
  model.models.push_back(moved(displaced(1), Vector3::Zero(), {0.5, 0, 0}).first_model());
  model.models.push_back(moved(displaced(1), Vector3::Zero(), {50, 0, 0}).first_model());
  EXPECT_EQ(place::prepare_for_search(model).structure.models.size(), 2);
  const Placement placement = place_models(protease_data(), {group("P 61")}, {{&model}});
  EXPECT_EQ(placement.model.models.size(), 1);
  EXPECT_LT(r_free_of(placement, protease_data()), 0.35);
}

TEST(Domains, TwoFoldsInOneChainAreCutApartAndOneFoldIsNot) {
  std::vector<Vector3> anchors;
  for (const gemmi::Residue& residue : protease().first_model().chains[0].get_polymer())
    anchors.push_back(to_eigen(place::anchor_of(residue)));
  anchors.insert(anchors.end(), 10, anchors[30]);
  EXPECT_FALSE(place::loosest_stretch(anchors, 9));
  anchors.resize(99);
  for (int i = 0; i < 99; ++i) anchors.emplace_back(anchors[i] + Vector3(45, 0, 0));
  const std::optional<place::Stretch> stretch = place::loosest_stretch(anchors, 9);
  ASSERT_TRUE(stretch);
  EXPECT_EQ(stretch->begin, 0);
  EXPECT_EQ(stretch->end, 99);
}

}  // namespace
}  // namespace harker::testing
