// The fast functions of molecular replacement against direct summation.

#include <gemmi/stats.hpp>

#include "base/units.hpp"
#include "solve/place/bodies.hpp"
#include "solve/place/packing.hpp"
#include "solve/place/rigid_body.hpp"
#include "solve/place/translation_search.hpp"
#include "solve/scattering/likelihood.hpp"
#include "statistics/french_wilson.hpp"
#include "statistics/wilson.hpp"
#include "support/files.hpp"
#include "support/planted_crystal.hpp"
#include "support/planted_data.hpp"

namespace harker::place {
namespace {

const Matrix3 some_turn = rotation_by({0.7, -1.1, 0.4});

const Body& protease_chain() {
  static const Body body = whole_body(prepare_for_search(testing::small_crystal()));
  return body;
}

Problem problem_for(const MergedData& data, double d_min) {
  const std::vector<Symmetry> groups{symmetry_of(data.cell, *data.group)};
  return {normalised_reflections(data, groups, d_min, 100000), groups, {protease_chain()}};
}

Problem problem_for(const testing::PlantedCrystal& crystal, float sigma = 1) {
  MergedData data = crystal.merged(sigma);
  add_amplitudes(data, expected_intensities(data, fit_wilson(data)));
  return problem_for(data, crystal.d_min);
}

Vector3 index_at(const Reflections& reflections, std::size_t i) {
  return {reflections.h[i], reflections.k[i], reflections.l[i]};
}

/// Without the form factors, which change little within a narrow shell.
std::complex<double> summed_transform(const Body& body, const Vector3& s) {
  std::complex<double> sum;
  for (const Scatterer& atom : body.atoms)
    sum += std::polar(gemmi::Element(atom.element).atomic_number() * std::exp(-atom.b * s.squaredNorm() / 4),
                      2 * pi * s.dot(to_eigen(atom.position)));
  return sum;
}

class EveryCrystalSystem : public ::testing::TestWithParam<testing::PlantedCrystal> {
 protected:
  const Problem problem = problem_for(GetParam());
  const Symmetry& symmetry = problem.groups.front();
  const Range all = problem.reflections.all();
  const Quality quality{0.1, 0.5};
  const Copy known{0, {rotation_by({-0.3, 0.2, 1.9}), {11, 5, 23}}, quality};
};

TEST_P(EveryCrystalSystem, LookUpsGiveTheStructureFactorsOfTheAtomsAndTheirMates) {
  const Prediction prediction = predict(problem, symmetry, {&known, 1}, all);
  std::complex<double> product;
  double looked_up = 0;
  double summed = 0;
  for (std::size_t i = all.count - 150; i < all.count - block; ++i) {
    std::complex<double> f;
    for (const gemmi::Op& op : symmetry.group->operations().sym_ops) {
      const Vector3 hkl = index_at(problem.reflections, i);
      const Vector3 s =
          symmetry.fractionalise.transpose() * to_eigen(gemmi::rot_as_mat33(op)).transpose() * hkl;
      const double phase = 2 * pi * (s.dot(known.pose.centre) + hkl.dot(to_eigen(gemmi::tran_as_vec3(op))));
      f += summed_transform(protease_chain(), known.pose.rotation.transpose() * s) *
           std::polar<double>(problem.reflections.scale[i], phase);
    }
    const std::complex<double> g(prediction.re[i], prediction.im[i]);
    product += std::conj(f) * g;
    summed += std::norm(f);
    looked_up += std::norm(g);
  }
  EXPECT_GT(product.real() / std::sqrt(summed * looked_up), 0.99);
  EXPECT_NEAR((prediction.re.square() + prediction.im.square()).sum() / prediction.explained.sum(), 1, 0.25);
}

TEST_P(EveryCrystalSystem, TheFastRotationFunctionFollowsTheSumOverReflections) {
  const Question question(problem, 0, quality, predict(problem, symmetry, {&known, 1}, all));
  const RotationMap map = fast_rotation_function(question);
  gemmi::Correlation agreement;
  for (int i = 0; i < 200; ++i) {
    const int a = 7 * i % map.alphas;
    const int b = i % map.betas;
    const int g = 11 * i % map.gammas;
    const OrientedBody body(problem, symmetry, 0, map.rotation(a, b, g), all);
    agreement.add_point(
        (-question.slopes.explained * question.sigma.square() * (body.mean_square() - 1)).sum(),
        map.at(a, b, g));
  }
  EXPECT_GT(agreement.coefficient(), 0.95);
  EXPECT_NEAR(agreement.slope(), 0.85, 0.15) << "spreading the data on the nodes only blurs a little";
}

TEST_P(EveryCrystalSystem, TheTranslationFunctionFollowsTheSumOverReflections) {
  for (const std::size_t placed : {0, 1}) {
    if (placed == 0 && symmetry.mates.size() == 1) continue;
    const Question question(problem, 0, quality, predict(problem, symmetry, {&known, placed}, all));
    const OrientedBody body(problem, symmetry, 0, some_turn, all);
    const TranslationFunction function(question, symmetry);
    FourierGrid grid(function.size);
    TranslationWaves(function, problem.reflections.points(all)).evaluate(body, grid);
    gemmi::Correlation agreement;
    for (int i = 0; i < 100; ++i) {
      const int u = i % grid.size()[0];
      const int v = (7 * i + i / 9) % grid.size()[1];
      const int w = (11 * i + i / 5) % grid.size()[2];
      const Prediction f = body.at(symmetry, function.to_position * Vector3(u, v, w), question.sigma);
      const Prediction& slope = question.slopes;
      agreement.add_point(
          (slope.re * f.re + slope.im * f.im - slope.explained * (f.re.square() + f.im.square())).sum(),
          grid.value(u, v, w));
    }
    EXPECT_GT(agreement.coefficient(), 0.98) << placed;
    EXPECT_NEAR(agreement.slope(), 1, 0.06) << placed;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Placement, EveryCrystalSystem,
    ::testing::Values(testing::PlantedCrystal{"P 1", {35, 41, 47, 81, 97, 104}, 4.9},
                      testing::PlantedCrystal{"C 2", {90, 45, 52, 90, 112, 90}, 4.9},
                      testing::PlantedCrystal{"P 21 21 21", {48, 57, 69, 90, 90, 90}, 4.9},
                      testing::PlantedCrystal{"P 43 21 2", {70, 70, 60, 90, 90, 90}, 4.9},
                      testing::PlantedCrystal{"R 3 2:H", {90, 90, 110, 90, 90, 120}, 4.9},
                      testing::PlantedCrystal{"P 61", {63, 63, 84, 90, 90, 120}, 4.9},
                      testing::PlantedCrystal{"I 21 3", {100, 100, 100, 90, 90, 90}, 4.9}),
    [](const auto& test) { return "Group" + std::to_string(test.param.space_group()->number); });

TEST(PlacementLikelihood, TheGainAndItsSlopesAreThoseOfRicesAndWoolfsonsDistributions) {
  const Problem problem = problem_for(testing::PlantedCrystal{}, 300);
  const Reflections& r = problem.reflections;
  const Copy copy{0, {some_turn, {3, 4, 5}}, {0.85, 0.2}};
  const Prediction prediction = predict(problem, problem.groups.front(), {&copy, 1}, r.all());
  const auto gain = [&](std::size_t i, double more_re, double more_explained) {
    const double model = r.d_obs[i] * std::hypot(prediction.re[i] + more_re, prediction.im[i]);
    const double variance = 1 - square(r.d_obs[i]) * (prediction.explained[i] + more_explained);
    return minus_log_likelihood<double>({r.e[i], 0, 1, r.freedom[i] < 1}) -
           minus_log_likelihood<double>({r.e[i], model, variance, r.freedom[i] < 1});
  };
  Prediction slopes(r.all());
  const double total = gain_of(r, prediction, slopes);
  double sum = 0;
  constexpr double step = 1e-3;
  for (std::size_t i = 0; i < r.size(); ++i) {
    sum += gain(i, 0, 0);
    if (std::hypot(prediction.re[i], prediction.im[i]) < 0.05) continue;
    EXPECT_NEAR(slopes.re[i], (gain(i, step, 0) - gain(i, -step, 0)) / (2 * step), 0.01);
    EXPECT_NEAR(slopes.explained[i], (gain(i, 0, step) - gain(i, 0, -step)) / (2 * step), 0.05);
  }
  EXPECT_NEAR(total, sum, 1e-4 * std::abs(sum));
}

TEST(RigidBody, ATurnOfSixDegreesAndAShiftOfOneAngstromAreUndone) {
  const Problem problem = problem_for(testing::amplitudes_from(testing::small_crystal(), 3.5), 3.5);
  const Body& body = protease_chain();
  Copy copy{
      0,
      {rotation_about(Vector3(2, -1, 2) / 3, radians(6)) * body.axes, body.centre + Vector3(0.8, 0, -0.6)},
      {0.5, 1}};
  Copy from_truth{0, {body.axes, body.centre}, {0.5, 1}};
  for (Copy* start : {&copy, &from_truth})
    refine_copies(problem, problem.groups.front(), Prediction(problem.reflections.all()), {start, 1});
  const auto degrees_from = [&](const Matrix3& other) {
    return degrees(Eigen::AngleAxisd(copy.pose.rotation * other.transpose()).angle());
  };
  EXPECT_LT(degrees_from(from_truth.pose.rotation), 0.2);
  EXPECT_LT(degrees_from(body.axes), 1) << "the search's blurred atoms are not quite the crystal's";
  EXPECT_LT((copy.pose.centre - body.centre).norm(), 0.1);
}

TEST(Packing, ACopyClashesWithAnOverlappingMateOrLatticeImageOnly) {
  const Problem problem = problem_for(testing::PlantedCrystal{"P 2", {120, 60, 120, 90, 95, 90}, 8});
  const Symmetry& symmetry = problem.groups.front();
  const Copy apart{0, {some_turn, {30, 0, 30}}};
  EXPECT_EQ(clash_of(problem, symmetry, apart, {}), 0);
  EXPECT_GT(clash_of(problem, symmetry, {0, {some_turn, {1, 0, 1}}}, {}), most_clash);
  const Copy next_cell{0, {Matrix3::Identity(), {150, -120, 31}}};
  EXPECT_GT(clash_of(problem, symmetry, apart, {&next_cell, 1}), most_clash);
}

}  // namespace
}  // namespace harker::place
