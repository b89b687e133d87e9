#include "reduce/scale/frame_checks.hpp"

#include "base/hash.hpp"

namespace harker {
namespace {

constexpr std::size_t tasks = 48;  // each has sums for every batch

struct Signal {
  double sum = 0;  ///< of I / sigma, clipped
  int count = 0;
};

/// From the inner half of the observations, where any crystal in the beam has signal.
std::vector<Signal> signal_by_batch(const UnmergedData& data) {
  constexpr float clip = 5;
  std::vector<double> s2(1001);
  for (std::size_t i = 0; i < s2.size(); ++i)
    s2[i] = data.cell.calculate_1_d2(data.observations[scramble(i) % data.observations.size()].hkl);
  std::ranges::sort(s2);
  using Sums = Eigen::Array2Xd;
  const Sums sums =
      parallel_sum(data.observations.size(), data.observations.size() / tasks + 1,
                   Sums(Sums::Zero(2, std::ssize(data.batches))), [&](Sums& sum, std::size_t i) {
                     const Observation& each = data.observations[i];
                     const double counts = data.cell.calculate_1_d2(each.hkl) <= s2[s2.size() / 2];
                     sum.col(each.batch) +=
                         counts * Eigen::Array2d(std::clamp(each.intensity / each.sigma, -clip, clip), 1);
                   });
  std::vector<Signal> signals(data.batches.size());
  for (int b = 0; b < sums.cols(); ++b) signals[b] = {sums(0, b), static_cast<int>(sums(1, b))};
  return signals;
}

/// The mean signal of the better parts of the data: the upper quartile over stretches of frames.
double typical_signal(const std::vector<Signal>& signals) {
  constexpr int per_stretch = 100;
  std::vector<double> means;
  Signal stretch;
  for (const Signal& signal : signals) {
    stretch = {stretch.sum + signal.sum, stretch.count + signal.count};
    if (stretch.count < per_stretch) continue;
    means.push_back(stretch.sum / stretch.count);
    stretch = {};
  }
  std::ranges::sort(means);
  return means.empty() ? 0 : means[means.size() * 3 / 4];
}

struct Agreement {
  double tested = 0, misfit = 0;   ///< readings with well-measured mates, and their clipped chi-squared
  double pull = 0, stiffness = 0;  ///< right side and matrix of the least squares for the frame's log scale
};

struct Agreements {
  std::vector<Agreement> batches;

  Agreements& operator+=(const Agreements& other) {
    for (std::size_t b = 0; b < batches.size(); ++b) {
      batches[b].tested += other.batches[b].tested;
      batches[b].misfit += other.batches[b].misfit;
      batches[b].pull += other.batches[b].pull;
      batches[b].stiffness += other.batches[b].stiffness;
    }
    return *this;
  }
};

void add_agreement(Agreements& sums, const UnmergedData& data, const ReadingTable& table, std::size_t u,
                   const ErrorModel& errors) {
  constexpr float min_signal = 3, clip = 25;
  const Unique& unique = table.uniques[u];
  const WeightedMean mean = mean_of(unique.of(table.readings));
  for (std::size_t i = unique.first; i < unique.first + unique.count; ++i) {
    const Reading& reading = table.readings[i];
    const float others = mean.weight - reading.weight;
    if (reading.state == Reading::State::BadFrame || mean.count - reading.kept() < 1 || !(others > 0))
      continue;
    const float deviation = (reading.value - mean.value) * mean.weight / others;
    const float weight =
        1 / (errors.variance(reading, mean.value) + 1 / others + 2 * table.anomalous_variance(u, errors));
    if (mean.value <= 0 || square(mean.value) * weight < square(min_signal)) continue;
    Agreement& sum = sums.batches[data.observations[i].batch];
    ++sum.tested;
    sum.misfit += std::min(weight * square(deviation), clip);
    if (!reading.kept()) continue;
    sum.pull += weight * mean.value * deviation;
    // Its mates' frames move as well, and so close part of the gap.
    sum.stiffness += weight * square(mean.value) * mean.weight / others;
  }
}

}  // namespace

std::vector<int> find_blank_frames(const UnmergedData& data) {
  constexpr double blank_share = 0.12;  // of the typical signal
  constexpr double min_typical = 1;
  constexpr double change_cost = 8;  // in I / sigma; a few weak reflections in a row make no blank frame
  const std::vector<Signal> signals = signal_by_batch(data);
  const double typical = typical_signal(signals);
  if (typical < min_typical) return {};
  // The best division into blank and good stretches, by dynamic programming. `lead` is how much better the
  // best path that ends blank is than the best that ends good.
  std::vector<double> leads;
  double lead = -change_cost;
  for (const Signal& signal : signals) {
    lead = std::clamp(lead, -change_cost, change_cost) + blank_share * typical * signal.count - signal.sum;
    leads.push_back(lead);
  }
  std::vector<int> blank;
  bool is_blank = false;
  for (int b = static_cast<int>(signals.size()) - 1; b >= 0; --b) {
    if (std::abs(leads[b]) > change_cost) is_blank = leads[b] > 0;
    if (is_blank) blank.push_back(b);
  }
  std::ranges::reverse(blank);
  return blank;
}

FrameComparison compare_frames(const UnmergedData& data, const ReadingTable& table,
                               const ErrorModel& errors) {
  constexpr double faulty_misfit = 5;  // times the usual chi-squared
  constexpr double min_excess = 150;   // of chi-squared, so that a few outliers condemn no frame

  const std::vector<Agreement> batches =
      parallel_sum(table.uniques.size(), table.uniques.size() / tasks + 1,
                   Agreements{std::vector<Agreement>(data.batches.size())},
                   [&](Agreements& sums, std::size_t u) { add_agreement(sums, data, table, u, errors); })
          .batches;
  std::vector<double> misfits;
  for (const Agreement& batch : batches)
    if (batch.tested > 0) misfits.push_back(batch.misfit / batch.tested);
  std::ranges::sort(misfits);
  const double usual = misfits.empty() ? 1 : std::max(misfits[misfits.size() / 2], 1.0);

  FrameComparison comparison;
  double excess = 0, stiffness = 0;
  for (int b = 0; b < std::ssize(batches); ++b) {
    const Agreement& batch = batches[b];
    if (batch.misfit > faulty_misfit * usual * batch.tested &&
        batch.misfit - usual * batch.tested > min_excess) {
      comparison.faulty.push_back(b);
    } else if (batch.stiffness > 0) {
      excess += square(batch.pull) / batch.stiffness - 1;
      stiffness += batch.stiffness;
    }
  }
  // The variance of the flicker, by the method of moments; each frame's estimate shrinks by it.
  const double flicker = excess > 0 ? excess / stiffness : 0;
  for (const Agreement& batch : batches)
    comparison.factors.push_back(
        static_cast<float>(std::exp(flicker * batch.pull / (1 + flicker * batch.stiffness))));
  return comparison;
}

}  // namespace harker
