// The device's sums against the CPU's.

#include <gemmi/modify.hpp>

#include "formats/models/model_file.hpp"
#include "solve/place/bodies.hpp"
#include "solve/place/placement.hpp"
#include "solve/place/rigid_body.hpp"
#include "solve/place/translation_search.hpp"
#include "support/devices.hpp"
#include "support/planted_crystal.hpp"

namespace harker::place {
namespace {

DEVICE_TEST_SUITE(Placing);

struct Crystal {
  const char* group;
  gemmi::UnitCell cell;
};

const std::array crystals{
    Crystal{"P 1", {44, 47, 52, 81, 97, 104}}, Crystal{"C 2", {100, 45, 58, 90, 112, 90}},
    Crystal{"P 61", {63, 63, 84, 90, 90, 120}}, Crystal{"P 43 21 2", {80, 80, 70, 90, 90, 90}}};

/// One question, to the CPU and to a device.
struct BothWays {
  BothWays(const Crystal& crystal, Device* device)
      : cpu(problem_in(crystal, nullptr)), on_device(problem_in(crystal, device)) {}

  static Problem problem_in(const Crystal& crystal, Device* device) {
    constexpr double d_min = 5.5;
    gemmi::Structure model = testing::small_crystal();
    set_crystal(model, crystal.cell, gemmi::get_spacegroup_by_name(crystal.group));
    const std::vector<Symmetry> groups{symmetry_of(crystal.cell, *model.find_spacegroup())};
    return {normalised_reflections(testing::amplitudes_from(model, d_min), groups, d_min, 10000),
            groups,
            {whole_body(prepare_for_search(model))},
            device};
  }

  [[nodiscard]] std::span<const Copy> placed(std::size_t count) const { return {&known, count}; }

  [[nodiscard]] Question question(const Problem& problem, std::size_t count) const {
    return {problem, 0, {0.4, 0.6}, predict(problem, symmetry, placed(count), problem.reflections.all())};
  }

  const Problem cpu;
  const Problem on_device;
  const Symmetry& symmetry = cpu.groups.front();
  const Copy truth{0, {cpu.bodies[0].axes, cpu.bodies[0].centre}, {0.4, 0.6}};
  const Copy known{0, {rotation_by({-0.3, 0.2, 1.9}), {31, 5, 43}}, {0.05, 0.8}};
};

TEST_P(Placing, TheRotationFunctionAndItsBestOrientationAreTheCpus) {
  for (const Crystal& crystal : crystals) {
    const BothWays both(crystal, device.get());
    const Question asked = both.question(both.cpu, 1);
    const Question asked_there = both.question(both.on_device, 1);
    const std::vector<float> expected = fast_rotation_function(asked).values;
    const std::vector<float> values = fast_rotation_function(asked_there).values;
    ASSERT_EQ(values.size(), expected.size());
    const auto vector = [](const std::vector<float>& v) { return Eigen::VectorXf::Map(v.data(), v.size()); };
    const float error = (vector(values) - vector(expected)).norm() / vector(expected).norm();

    EXPECT_LT(error, 1e-4) << crystal.group;
    const Orientation best = likely_orientations(asked, 4).front();
    const Orientation best_there = likely_orientations(asked_there, 4).front();
    EXPECT_LT((best_there.rotation - best.rotation).norm(), 1e-3) << crystal.group;
    EXPECT_NEAR(best_there.gain, best.gain, 0.01) << crystal.group;
  }
}

TEST_P(Placing, PositionsAndTheirGainsAreTheCpusWithAndWithoutAKnownPart) {
  std::size_t compared = 0;
  for (const Crystal& crystal : crystals) {
    const BothWays both(crystal, device.get());
    const std::vector<Matrix3> rotations{both.truth.pose.rotation, rotation_by({1, 2, 0}),
                                         rotation_by({0, 1, -1})};
    for (const std::size_t count : {0, 1}) {
      const auto expected =
          likely_positions(both.question(both.cpu, count), both.symmetry, both.placed(count), rotations);
      const auto found = likely_positions(both.question(both.on_device, count), both.symmetry,
                                          both.placed(count), rotations);
      for (std::size_t i = 0; i < rotations.size(); ++i) {
        ASSERT_EQ(found[i].size(), expected[i].size()) << crystal.group;
        for (std::size_t j = 0; j < found[i].size(); ++j, ++compared) {
          EXPECT_LT((found[i][j].centre - expected[i][j].centre).norm(), 0.01) << crystal.group;
          EXPECT_NEAR(found[i][j].gain, expected[i][j].gain, 0.05) << crystal.group;
        }
      }
    }
  }
  EXPECT_GT(compared, 20);
}

TEST_P(Placing, RigidBodiesAreRefinedAndWeighedAsOnTheCpu) {
  for (const Crystal& crystal : {crystals[0], crystals[2]}) {
    const BothWays both(crystal, device.get());
    const auto refined = [&](const Problem& problem, std::size_t first) {
      Solution solution{0, {both.known, both.truth}};
      solution.copies[1].pose.rotation *= rotation_by({0.05, -0.04, 0.03});
      refine_solution(problem, solution, first, problem.reflections.all());
      return solution;
    };
    const Solution expected = refined(both.cpu, 1);
    const Solution found = refined(both.on_device, 1);
    EXPECT_NEAR(found.llg, expected.llg, 1e-3 * expected.llg);
    EXPECT_LT((found.copies[1].pose.rotation - expected.copies[1].pose.rotation).norm(), 3e-3);
    EXPECT_NEAR(found.copies[1].quality.rmsd, expected.copies[1].quality.rmsd, 0.02);
    // The other copy is wrong, so it wanders over a rough landscape once it is free.
    EXPECT_NEAR(refined(both.on_device, 0).llg, refined(both.cpu, 0).llg, 0.01 * expected.llg);
    const auto z_on = [&](const Problem& problem) {
      return weigh(problem, both.symmetry, {&both.truth, 1}, Prediction(problem.reflections.all())).z;
    };
    EXPECT_NEAR(z_on(both.on_device), z_on(both.cpu), 0.01);
  }
}

TEST_P(Placing, ThePlacementIsTheCpusRepeatsExactlyAndReportsAFailure) {
  const MergedData data = testing::amplitudes_from(testing::small_crystal(), 4.5);
  gemmi::Structure model = testing::small_crystal();
  gemmi::transform_pos_and_adp(model, {to_gemmi_matrix(rotation_by({1, -2, 0.5})), {40, -30, 7}});
  const auto placed = [&](Device* where) {
    return place_models(data, {data.group}, {{&model, 1}}, {.device = where});
  };
  const Placement found = placed(device.get());
  EXPECT_GT(found.z, 8);
  EXPECT_LT(testing::rms_distance(found.model, placed(nullptr).model), 0.01);
  EXPECT_EQ(testing::rms_distance(found.model, placed(device.get()).model), 0);
  for (const int operations : {0, 60, 300}) {
    device->fail_after(operations);
    EXPECT_THROW(placed(device.get()), DeviceError) << operations;
  }
}

}  // namespace
}  // namespace harker::place
