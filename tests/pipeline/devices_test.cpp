#include "pipeline/devices.hpp"

#include <set>

#include "pipeline/frames.hpp"
#include "pipeline/simulation.hpp"
#include "support/devices.hpp"
#include "support/files.hpp"

namespace harker {
namespace {

DEVICE_TEST_SUITE(Routing);

struct Trial {
  Trial(DeviceChoice choice, const std::shared_ptr<Device>& card) {
    options.device = choice;
    run.card = card;
  }

  [[nodiscard]] std::size_t failures() const {
    return std::ranges::count_if(record.json()["findings"],
                                 [](const Json& each) { return each["code"] == "gpu_failed"; });
  }

  Options options;
  testing::TemporaryFolder folder;
  Console console{true};
  Record record{console};
  OutputFolder output{folder.path()};
  Run run{options, record, output};
};

TEST_P(Routing, AStageGoesToTheCardByTheChoiceItsSizeAndTheCardsMemory) {
  const auto goes = [&](DeviceChoice choice, DeviceNeed need) {
    Trial trial(choice, device);
    return on_device(trial.run, "stage", need, [](Device* chosen) { return chosen != nullptr; });
  };
  EXPECT_TRUE(goes(DeviceChoice::Auto, {.pays = true}));
  EXPECT_FALSE(goes(DeviceChoice::Auto, {.pays = false}));
  EXPECT_TRUE(goes(DeviceChoice::Cuda, {.pays = false}));
  EXPECT_FALSE(goes(DeviceChoice::Cpu, {.pays = true}));
  EXPECT_FALSE(goes(DeviceChoice::Cuda, {.pays = true, .bytes = device->total_memory()}));
}

TEST_P(Routing, FramesAreIntegratedOnTheCpuWheneverTheCardFails) {
  const testing::TemporaryFolder frames;
  write_simulation(
      {.models = {{testing::source_path("examples/1hpv.pdb")}}, .output = frames.path(), .quiet = true},
      {.d_min = 3.5, .rotation_deg = 8, .step_deg = 1, .edge_counts = 100});
  const auto intensities = [&](Trial& trial) {
    trial.options.inputs = {frames.path()};
    std::vector<float> values;
    for (const Observation& each : integrate_frames(trial.run).observations) values.push_back(each.intensity);
    return values;
  };
  Trial cpu(DeviceChoice::Cpu, nullptr);
  const std::vector<float> expected = intensities(cpu);
  ASSERT_GT(expected.size(), 200U);

  std::set<std::size_t> failure_counts;
  for (int operations = 0; !failure_counts.contains(0); operations = 2 * operations + 5) {
    device->fail_after(operations);
    Trial trial(DeviceChoice::Cuda, device);
    const std::vector<float> values = intensities(trial);
    failure_counts.insert(trial.failures());
    EXPECT_EQ(trial.record["device"]["index"], trial.failures() < 2 ? "cuda" : "cpu");
    EXPECT_EQ(trial.record["device"]["integrate"], trial.failures() < 1 ? "cuda" : "cpu");
    if (trial.failures() == 2) {
      EXPECT_EQ(values, expected) << operations;
    }
    EXPECT_NEAR(values.size(), expected.size(), 5);
  }
  EXPECT_EQ(failure_counts.size(), 3U);
}

}  // namespace
}  // namespace harker
