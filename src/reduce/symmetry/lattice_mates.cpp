#include "reduce/symmetry/lattice_mates.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "base/units.hpp"
#include "crystal/equivalents.hpp"
#include "statistics/shells.hpp"
#include "statistics/wilson.hpp"

namespace harker {
namespace {

constexpr float max_e2 = 12;  // above it an intensity is more likely ice or a zinger than a reflection

/// An observation on the reduced cell. Its intensity is normalised in place.
struct Sample {
  gemmi::Miller hkl{};
  int batch = 0;
  double s2 = 0;
  float intensity = 0;
  float sigma = 0;
};

struct UsefulRange {
  double s2 = INFINITY;
  double share = 1;  ///< of the observations, that lie inside
};

/// The resolution to which single observations have signal; a quarter of them lie inside at least.
UsefulRange useful_range(const UnmergedData& data) {
  constexpr std::size_t looked_at = 10000, chunk = 512;
  constexpr double min_signal = 1.5, clip = 10;
  constexpr int count = 12;
  using Look = std::pair<double, double>;  // s2 and I / sigma
  const std::vector<Look> looks =
      sorted_by(parallel_collect<Look>(
                    std::min(looked_at, data.observations.size()),
                    [&](std::vector<Look>& found, std::size_t i) {
                      const Observation& each = data.observations[scramble(i) % data.observations.size()];
                      found.emplace_back(data.cell.calculate_1_d2(each.hkl),
                                         std::clamp<double>(each.intensity / each.sigma, -clip, clip));
                    },
                    chunk),
                &Look::first);
  for (int shell = count / 4; shell < count; ++shell) {
    const std::size_t first = looks.size() * shell / count, last = looks.size() * (shell + 1) / count;
    double excess = 0;
    for (std::size_t i = first; i < last; ++i) excess += looks[i].second - min_signal;
    if (excess < 0) return {looks[first].first, static_cast<double>(shell) / count};
  }
  return {};
}

/// Thins the data by a hash of their resolution, which keeps all possible mates together.
std::vector<Sample> draw_sample(const UnmergedData& data, std::span<const float> scales,
                                const ReducedLattice& lattice, const gemmi::UnitCell& symmetric,
                                double size) {
  const UsefulRange range = useful_range(data);
  const gemmi::SMat33<double> metric =
      symmetric.reciprocal_metric_tensor().transformed_by(gemmi::rot_as_mat33(lattice.from_input));
  const double share = size / (range.share * static_cast<double>(data.observations.size()));
  return parallel_collect<Sample>(data.observations.size(), [&](std::vector<Sample>& sample, std::size_t i) {
    const Observation& observation = data.observations[i];
    const double s2 = metric.r_u_r(gemmi::Vec3(observation.hkl));
    if (hashed_fraction(static_cast<std::int64_t>(s2 * 1e6)) >= share || s2 > range.s2) return;
    if (const float scale = scales.empty() ? 1 : scales[i]; scale > 0)
      sample.push_back({lattice.from_input.apply_to_hkl(observation.hkl), observation.batch, s2,
                        observation.intensity / scale, observation.sigma / scale});
  });
}

void divide(Sample& each, double mean) {
  each.intensity /= mean;
  each.sigma /= mean;
}

void normalise_by_resolution(std::vector<Sample>& sample, const gemmi::UnitCell& cell) {
  MergedData table{cell, &gemmi::get_spacegroup_p1(), 0, large_vector<MergedReflection>(sample.size())};
  for_each_index(sample.size(), [&](std::size_t i) {
    table.reflections[i] = {sample[i].hkl, {{sample[i].intensity, sample[i].sigma}}};
  });
  const WilsonModel wilson = fit_wilson(table);
  for_each_index(sample.size(),
                 [&](std::size_t i) { divide(sample[i], wilson.mean_intensity(sample[i].hkl)); });
}

/// Makes the mean intensity 1 in each of some parts, if it is not far off. `part_of` gives numbers below
/// `count`.
template <typename Part>
void normalise_parts(std::vector<Sample>& sample, std::size_t count, const Part& part_of) {
  constexpr double prior_weight = 5;  // observations' worth of belief that the mean is 1
  constexpr double least_mean = 0.1;
  std::vector<double> sums(count, prior_weight), weights = sums;
  for (const Sample& each : sample) {
    const double weight = 1 / (1 + square(each.sigma));
    sums[part_of(each)] += weight * std::clamp(each.intensity, -max_e2, max_e2);
    weights[part_of(each)] += weight;
  }
  for (Sample& each : sample)
    divide(each, std::max(sums[part_of(each)] / weights[part_of(each)], least_mean));
}

/// Brings the sweeps near one level, however far apart, by the means of their logarithms; and then onto it.
void normalise_sweeps(std::vector<Sample>& sample, const std::vector<Batch>& batches,
                      const gemmi::UnitCell& cell) {
  const std::size_t count = batches.back().sweep + 1;
  const auto sweep_of = [&](const Sample& each) { return batches[each.batch].sweep; };
  std::vector<double> sums(count), counts(count);
  for (const Sample& each : sample) {
    sums[sweep_of(each)] += std::log(std::abs(each.intensity) + each.sigma);
    ++counts[sweep_of(each)];
  }
  for (Sample& each : sample) divide(each, std::exp(sums[sweep_of(each)] / counts[sweep_of(each)]));
  normalise_by_resolution(sample, cell);
  for (int step = 0; step < 2; ++step) normalise_parts(sample, count, sweep_of);
}

/// Takes out the scale and decay of unscaled data, roughly, by blocks of frames and bands of resolution.
void normalise_by_frames(std::vector<Sample>& sample, const std::vector<Batch>& batches) {
  constexpr int bands = 3;
  constexpr int per_block = 200 * bands;
  std::vector<double> s2;
  std::vector<int> block_of(batches.size());
  for (const Sample& each : sample) {
    s2.push_back(each.s2);
    ++block_of[each.batch];
  }
  int block = 0;
  for (int i = 0, filled = 0; i < std::ssize(batches); ++i) {
    if (filled >= per_block || (i > 0 && batches[i].sweep != batches[i - 1].sweep)) {
      ++block;
      filled = 0;
    }
    filled += std::exchange(block_of[i], block);
  }
  const Shells shells = Shells::of_equal_count(std::move(s2), bands);
  const auto cell_of = [&](const Sample& each) {
    return block_of[each.batch] * bands + shells.index(each.s2);
  };
  normalise_parts(sample, (block + 1) * bands, cell_of);
}

/// The rotation that takes `hkl` to `name` or its Friedel mate; -1 if several do.
int rotation_to(const gemmi::Miller& hkl, const gemmi::Miller& name, const Rotations& rotations) {
  int found = -1;
  for (int i = 0; i < std::ssize(rotations); ++i) {
    const gemmi::Miller mate = rotations[i].apply_to_hkl(hkl);
    if (mate != name && mate != gemmi::Miller{-name[0], -name[1], -name[2]}) continue;
    if (found >= 0) return -1;
    found = i;
  }
  return found;
}

}  // namespace

int position_in(const Rotations& rotations, const gemmi::Op& rotation) {
  return static_cast<int>(std::ranges::find(rotations, rotation.rot, &gemmi::Op::rot) - rotations.begin());
}

LatticeMates sample_lattice_mates(const UnmergedData& data, std::span<const float> scales,
                                  const ReducedLattice& lattice, const Rotations& rotations, double size) {
  constexpr std::size_t chunk = 1024;
  std::vector<Sample> sample =
      draw_sample(data, scales, lattice, symmetrised_cell(lattice.cell, rotations), size);
  if (sample.empty()) return {{}, {0}};
  if (scales.empty() && data.batches.front().sweep != data.batches.back().sweep)
    normalise_sweeps(sample, data.batches, lattice.cell);
  normalise_by_resolution(sample, lattice.cell);
  if (scales.empty()) normalise_by_frames(sample, data.batches);

  std::vector<gemmi::Miller> names(sample.size());
  std::vector<LatticeMate> mates(sample.size());
  parallel_chunks(sample.size(), chunk, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      const Sample& each = sample[i];
      names[i] = greatest_mate(each.hkl, rotations);
      mates[i] = {each.batch, rotation_to(each.hkl, names[i], rotations), each.intensity, each.sigma,
                  2 * std::asinh(each.intensity / 2)};
    }
  });
  LatticeMates result;
  const gemmi::Miller* last_name = nullptr;
  for (const std::uint32_t i : order_by_index(names)) {
    if (mates[i].turn < 0 || std::abs(mates[i].intensity) > max_e2) continue;
    if (last_name == nullptr || *last_name != names[i]) result.starts.push_back(result.mates.size());
    last_name = &names[i];
    result.mates.push_back(mates[i]);
  }
  result.starts.push_back(result.mates.size());
  return result;
}

}  // namespace harker
