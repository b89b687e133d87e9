#include <bit>

#include "compute/device_fft.hpp"
#include "compute/fft.hpp"
#include "solve/place/one_lane.hpp"

namespace harker::place::device {
namespace {

/// As [orientation][mate][reflection].
struct LookUp {
  Points reflections;
  const Scattering* scatterings;
  Stored* values;

  HARKER_HOST_DEVICE void operator()(std::size_t i) const {
    const Scattering& mate = scatterings[i / reflections.count];
    const Pair value = value_at(mate.grid, mate.to_grid, point_of(reflections, i % reflections.count));
    values[i] = {value.re, value.im};
  }
};

/// An item for each orientation, term and reflection.
struct AddWaves {
  Points reflections;
  const CrossTerm* terms;
  std::size_t term_count;
  const float* weights;
  const Stored* values;
  int mates;
  GridSize size;
  FixedPoint fixed;
  std::int32_t* grids;

  HARKER_HOST_DEVICE void operator()(std::size_t item) const {
    const std::size_t count = reflections.count;
    const std::size_t i = item % count;
    const CrossTerm& term = terms[item / count % term_count];
    const std::size_t orientation = item / count / term_count;
    const Triple point = point_of(reflections, i);
    const std::optional<std::array<int, 3>> wave = wave_of(term, {point.x, point.y, point.z}, size);
    if (!wave) return;
    const Stored* own = values + orientation * mates * count + i;
    Pair weight{weights[i], weights[count + i]};
    if (term.other >= 0) {
      const Stored other = own[term.other * count];
      weight = {weights[2 * count + i] * other.re, -weights[2 * count + i] * other.im};
    }
    const Pair f =
        times(times(weight, phase_factor(dot(term.shift, point))), pair_of(own[term.mate * count]));
    // As in FourierGrid::add_wave.
    for (int sign = -1; sign <= 1; sign += 2) {
      const int h = sign * (*wave)[0];
      if (h < 0) continue;
      const std::size_t k = (sign * (*wave)[1] + size[1]) % size[1];
      const std::size_t l = (sign * (*wave)[2] + size[2]) % size[2];
      std::int32_t* sum =
          grids + 2 * (orientation * coefficient_count(size) + (l * size[1] + k) * (size[0] / 2 + 1) + h);
      fixed.add(sum[0], f.re);
      fixed.add(sum[1], -sign * f.im);
    }
  }
};

struct ToFloats {
  const std::int32_t* sums;
  FixedPoint fixed;
  float* values;

  HARKER_HOST_DEVICE void operator()(std::size_t i) const { values[i] = fixed.value_of(sums[i]); }
};

constexpr int scan_team = 256;

/// A batch of functions, cut into a stretch for each team.
struct Maps {
  static constexpr int stretch = 16 * scan_team;

  GridSize size;
  const float* values;
  float* highest;       ///< in each stretch
  std::uint32_t* tops;  ///< of each map, as the complement of its bits: the higher the float, the lower those

  [[nodiscard]] constexpr std::size_t stretches() const {
    return (point_count(size) + stretch - 1) / stretch;
  }
  [[nodiscard]] constexpr const float* map(std::size_t team) const {
    return values + team / stretches() * point_count(size);
  }
  [[nodiscard]] constexpr std::size_t begin(std::size_t team) const { return team % stretches() * stretch; }
  [[nodiscard]] constexpr int length(std::size_t team) const {
    return static_cast<int>(std::min(std::size_t{stretch}, point_count(size) - begin(team)));
  }
};

struct FindTops {
  Maps maps;

  HARKER_HOST_DEVICE void operator()(const Team<scan_team>& team) const {
    const float* values = maps.map(team.index()) + maps.begin(team.index());
    const float top = team.reduce(
        maps.length(team.index()), 0.F, [&](int i) { return values[i] > 0 ? values[i] : 0; },
        [](float a, float b) { return larger(a, b); });
    team.once([&] {
      maps.highest[team.index()] = top;
      atomic_min(maps.tops[team.index() / maps.stretches()], ~std::bit_cast<std::uint32_t>(top));
    });
  }
};

struct Found {
  Peak peak;
  std::uint32_t map;
};

struct FindPeaks {
  Maps maps;
  Found* found;
  std::uint32_t capacity;
  std::uint32_t* count;  ///< may pass the capacity

  HARKER_HOST_DEVICE void operator()(const Team<scan_team>& team) const {
    const auto which = static_cast<std::uint32_t>(team.index() / maps.stretches());
    const float least = least_peak_share * std::bit_cast<float>(~maps.tops[which]);
    if (maps.highest[team.index()] < least) return;
    const float* map = maps.map(team.index());
    const std::size_t begin = maps.begin(team.index());
    const GridSize& n = maps.size;
    const auto value = [&](int u, int v, int w) { return map[(std::size_t{1} * w * n[1] + v) * n[0] + u]; };
    team.each(maps.length(team.index()), [&](int offset) {
      const std::size_t i = begin + offset;
      if (map[i] < least) return;
      const auto row = static_cast<int>(i / n[0]);
      const std::optional<Peak> peak =
          peak_at(value, n, {static_cast<int>(i % n[0]), row % n[1], row / n[1]});
      if (!peak) return;
      if (const std::uint32_t slot = atomic_add(*count, 1); slot < capacity) found[slot] = {*peak, which};
    });
  }
};

/// The buffers and the plan for one space group.
class Batches {
 public:
  Batches(Device& device, Points reflections, const TranslationTerms& function, const Trials& orientations)
      : device_(device),
        reflections_(reflections),
        size_(function.size),
        mates_(orientations.mates),
        total_(orientations.size()),
        batch_(std::clamp<std::size_t>(most_numbers / (point_count(size_) + mates_ * reflections.count), 1,
                                       total_)),
        fixed_(function.weights, headroom),
        scatterings_(device, orientations.scatterings),
        terms_(device, function.terms),
        weights_(device, function.weights),
        looked_up_(device, batch_ * mates_ * reflections.count),
        sums_(device, 2 * batch_ * coefficient_count(size_)),
        coefficients_(device, sums_.size()),
        values_(device, batch_ * point_count(size_)),
        highest_(device, batch_ * Maps{size_}.stretches()),
        tops_(device, batch_),
        found_(device, usual_peaks * batch_),
        found_count_(device, 1),
        fft_(device, DeviceFft::Kind::ComplexToReal, without_flat_axes(size_), static_cast<int>(batch_)) {}

  [[nodiscard]] std::size_t batch() const { return batch_; }

  void queue(std::size_t first) {
    used_ = std::min(batch_, total_ - first);
    for_each_item(device_, used_ * mates_ * reflections_.count,
                  LookUp{reflections_, scatterings_.data() + first * mates_, looked_up_.data()});
    sums_.set_to_zero();
    for_each_item(device_, used_ * terms_.size() * reflections_.count,
                  AddWaves{reflections_, terms_.data(), terms_.size(), weights_.data(), looked_up_.data(),
                           mates_, size_, fixed_, sums_.data()});
    for_each_item(device_, sums_.size(), ToFloats{sums_.data(), fixed_, coefficients_.data()});
    fft_(coefficients_.data(), values_.data());
    device_.fill(tops_.data(), 0xff, tops_.span().size_bytes());
    for_each_team<scan_team>(device_, used_ * maps().stretches(), 0, FindTops{maps()});
    queue_peak_search();
  }

  std::vector<std::vector<Peak>> collect() {
    std::vector<Found> found(found_count_.download().front());
    if (found.size() > found_.size()) {
      found_.resize(found.size());
      queue_peak_search();
    }
    found_.download(found);
    std::vector<std::vector<Peak>> peaks(used_);
    for (const Found& entry : found) peaks[entry.map].push_back(entry.peak);
    return peaks;
  }

 private:
  static constexpr std::size_t most_numbers = 16 << 20;  ///< in a batch: enough to fill any card
  static constexpr std::size_t usual_peaks = 64;
  /// A whole row of reflections, in every mate, may add to one wave.
  static constexpr float headroom = 16384;

  static GridSize without_flat_axes(const GridSize& size) {
    return size[1] == 1 ? GridSize{size[0], size[2], 1} : size;
  }

  [[nodiscard]] Maps maps() const { return {size_, values_.data(), highest_.data(), tops_.data()}; }

  void queue_peak_search() {
    found_count_.set_to_zero();
    for_each_team<scan_team>(
        device_, used_ * maps().stretches(), 0,
        FindPeaks{maps(), found_.data(), static_cast<std::uint32_t>(found_.size()), found_count_.data()});
  }

  Device& device_;
  Points reflections_;
  GridSize size_;
  int mates_;
  std::size_t total_;
  std::size_t batch_;
  std::size_t used_ = 0;
  FixedPoint fixed_;
  DeviceArray<Scattering> scatterings_;
  DeviceArray<CrossTerm> terms_;
  DeviceArray<float> weights_;
  DeviceArray<Stored> looked_up_;
  DeviceArray<std::int32_t> sums_;
  DeviceArray<float> coefficients_;
  DeviceArray<float> values_;
  DeviceArray<float> highest_;
  DeviceArray<std::uint32_t> tops_;
  DeviceArray<Found> found_;
  DeviceArray<std::uint32_t> found_count_;
  DeviceFft fft_;
};

}  // namespace

void translation_peaks(Device& device, Points reflections, const TranslationTerms& function,
                       const Trials& orientations, const PeakReceiver& receive) {
  if (orientations.size() == 0) return;
  Batches batches(device, reflections, function, orientations);
  batches.queue(0);
  for (std::size_t first = 0; first < orientations.size(); first += batches.batch()) {
    std::vector<std::vector<Peak>> peaks = batches.collect();
    if (first + batches.batch() < orientations.size()) batches.queue(first + batches.batch());
    receive(first, std::move(peaks));
  }
}

}  // namespace harker::place::device
