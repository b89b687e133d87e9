#include <numeric>

#include "solve/place/one_lane.hpp"

namespace harker::place::device {
namespace {

constexpr int team_size = 128;

/// Pieces of a range of reflections, one for each team.
struct Chunks {
  std::size_t reflections;
  int length;

  [[nodiscard]] constexpr std::size_t count() const { return (reflections + length - 1) / length; }
  [[nodiscard]] constexpr std::size_t begin(std::size_t team) const { return team % count() * length; }
  [[nodiscard]] constexpr int size(std::size_t team) const {
    return static_cast<int>(std::min<std::size_t>(length, reflections - begin(team)));
  }
};

struct Predicted {
  Pair expected;
  float explained;
};

/// Trials in the device's memory, beside a known part.
struct Model {
  Scene scene;
  const Scattering* scatterings;
  int mates;
  int copies;

  [[nodiscard]] HARKER_HOST_DEVICE float sigma(const Scattering& scattering, std::size_t i) const {
    return scattering.strength * scene.solvent[i] * exponential(-scattering.decay * scene.s2[i]);
  }

  template <bool with_position>
  [[nodiscard]] HARKER_HOST_DEVICE Predicted predicted(std::size_t trial, std::size_t i) const {
    const std::size_t count = scene.points.count;
    const Triple point = point_of(scene.points, i);
    Predicted sum{};
    if (scene.known != nullptr) sum = {{scene.known[i], scene.known[count + i]}, scene.known[2 * count + i]};
    for (int copy = 0; copy < copies; ++copy) {
      const Scattering* first = scatterings + (trial * copies + copy) * mates;
      Pair own{};
      float squares = 0;
      for (const Scattering* mate = first; mate != first + mates; ++mate) {
        const Pair value = value_at(mate->grid, mate->to_grid, point);
        if constexpr (with_position) {
          const Pair shifted = times(value, phase_factor(dot(mate->shift, point)));
          own = {own.re + shifted.re, own.im + shifted.im};
        } else {
          squares += dot(value, value);
        }
      }
      const float sigma_a = sigma(*first, i);
      sum.expected.re += own.re * sigma_a * scene.scale[i];
      sum.expected.im += own.im * sigma_a * scene.scale[i];
      sum.explained += square(sigma_a) * (1 - squares / mates);
    }
    return sum;
  }

  [[nodiscard]] HARKER_HOST_DEVICE Gain gain(const Predicted& predicted, std::size_t i) const {
    const Observed& observed = scene.observed;
    return gain_at(observed.e[i], observed.d_obs[i], observed.freedom[i], predicted.expected,
                   predicted.explained);
  }
};

struct Predict {
  Model model;
  float* arrays;

  HARKER_HOST_DEVICE void operator()(std::size_t i) const {
    const std::size_t count = model.scene.points.count;
    const Predicted predicted = model.predicted<true>(0, i);
    arrays[i] = predicted.expected.re;
    arrays[count + i] = predicted.expected.im;
    arrays[2 * count + i] = predicted.explained;
  }
};

template <bool with_position>
struct SumGains {
  Model model;
  Chunks chunks;
  float* sums;
  Predicted* slopes;  ///< for a single trial; else null

  HARKER_HOST_DEVICE void operator()(const Team<team_size>& team) const {
    const std::size_t trial = team.index() / chunks.count();
    const std::size_t begin = chunks.begin(team.index());
    const float sum = team.sum<float>(chunks.size(team.index()), [&](int offset) {
      const std::size_t i = begin + offset;
      const Gain gain = model.gain(model.predicted<with_position>(trial, i), i);
      if (slopes != nullptr) slopes[i] = {gain.by_expected, gain.by_explained};
      return gain.value;
    });
    team.once([&] { sums[team.index()] = sum; });
  }
};

HARKER_LANE_FUNCTION Shift scaled(float factor, Triple point) {
  return {factor * point.x, factor * point.y, factor * point.z};
}
HARKER_LANE_FUNCTION Shift plus(const Shift& a, const Shift& b) {
  return {a[0] + b[0], a[1] + b[1], a[2] + b[2]};
}

struct AddSlopes {
  HARKER_HOST_DEVICE ScatteringSlopes operator()(const ScatteringSlopes& a, const ScatteringSlopes& b) const {
    const Linear& x = a.pose.to_grid;
    const Linear& y = b.pose.to_grid;
    return {{{plus(x[0], y[0]), plus(x[1], y[1]), plus(x[2], y[2])}, plus(a.pose.shift, b.pose.shift)},
            a.by_log_sigma + b.by_log_sigma,
            a.by_minus_decay + b.by_minus_decay};
  }
};

struct SumSlopes {
  Model model;
  Chunks chunks;
  const Predicted* slopes;
  ScatteringSlopes* sums;

  HARKER_HOST_DEVICE void operator()(const Team<team_size>& team) const {
    const Scattering scattering = model.scatterings[team.index() / chunks.count()];
    const std::size_t begin = chunks.begin(team.index());
    const auto part = [&](int offset) -> ScatteringSlopes {
      const std::size_t i = begin + offset;
      const Triple point = point_of(model.scene.points, i);
      const float sigma = model.sigma(scattering, i);
      const float weight = sigma * model.scene.scale[i];
      const Pull pull = pull_at(scattering.grid, scattering.to_grid, scattering.shift, point,
                                {weight * slopes[i].expected.re, weight * slopes[i].expected.im});
      const float by_log_sigma = pull.value + 2 * slopes[i].explained * square(sigma) / model.mates;
      return {{{scaled(pull.by[0], point), scaled(pull.by[1], point), scaled(pull.by[2], point)},
               scaled(pull.by[3], point)},
              by_log_sigma,
              by_log_sigma * model.scene.s2[i]};
    };
    const ScatteringSlopes sum =
        team.reduce(chunks.size(team.index()), ScatteringSlopes{}, part, AddSlopes{});
    team.once([&] { sums[team.index()] = sum; });
  }
};

template <bool with_position>
std::vector<double> summed_gains(Device& device, const Scene& scene, const Trials& trials) {
  const DeviceArray<Scattering> scatterings(device, trials.scatterings);
  const Chunks chunks{scene.points.count, 8 * team_size};
  const DeviceArray<float> sums(device, trials.size() * chunks.count());
  for_each_team<team_size>(
      device, sums.size(), 0,
      SumGains<with_position>{
          {scene, scatterings.data(), trials.mates, trials.copies}, chunks, sums.data(), nullptr});
  const std::vector<float> parts = sums.download();
  std::vector<double> result(trials.size());
  for (std::size_t i = 0; i < parts.size(); ++i) result[i / chunks.count()] += parts[i];
  return result;
}

}  // namespace

std::vector<float> predict(Device& device, const Scene& scene, const Trials& trial) {
  const DeviceArray<Scattering> scatterings(device, trial.scatterings);
  const DeviceArray<float> arrays(device, 3 * scene.points.count);
  for_each_item(device, scene.points.count,
                Predict{{scene, scatterings.data(), trial.mates, trial.copies}, arrays.data()});
  return arrays.download();
}

std::vector<double> gains(Device& device, const Scene& scene, const Trials& trials) {
  return summed_gains<true>(device, scene, trials);
}

std::vector<double> rotation_gains(Device& device, const Scene& scene, const Trials& trials) {
  return summed_gains<false>(device, scene, trials);
}

Slopes slopes(Device& device, const Scene& scene, const Trials& trial) {
  const DeviceArray<Scattering> scatterings(device, trial.scatterings);
  const Model model{scene, scatterings.data(), trial.mates, trial.copies};
  // One trial fills a card only if it is cut finely.
  const Chunks fine{scene.points.count, team_size};
  const Chunks coarse{scene.points.count, 16 * team_size};
  const DeviceArray<Predicted> by_prediction(device, scene.points.count);
  const DeviceArray<float> gain_sums(device, fine.count());
  const DeviceArray<ScatteringSlopes> slope_sums(device, scatterings.size() * coarse.count());
  for_each_team<team_size>(device, gain_sums.size(), 0,
                           SumGains<true>{model, fine, gain_sums.data(), by_prediction.data()});
  for_each_team<team_size>(device, slope_sums.size(), 0,
                           SumSlopes{model, coarse, by_prediction.data(), slope_sums.data()});
  const std::vector<float> gain_parts = gain_sums.download();
  const std::vector<ScatteringSlopes> parts = slope_sums.download();
  Slopes result{std::accumulate(gain_parts.begin(), gain_parts.end(), 0.0),
                std::vector<ScatteringSlopes>(scatterings.size())};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    ScatteringSlopes& sum = result.of[i / coarse.count()];
    sum = AddSlopes{}(sum, parts[i]);
  }
  return result;
}

}  // namespace harker::place::device
