// The steps of harmonics.cpp, with one item for each number that they yield.

#include "solve/place/one_lane.hpp"

namespace harker::place::device {
namespace {

/// exp(-2 pi i j / period) for each j.
DeviceArray<Stored> roots_of_unity(Device& device, int period) {
  std::vector<Stored> roots(period);
  for (int j = 0; j < period; ++j)
    roots[j] = {static_cast<float>(std::cos(2 * pi * j / period)),
                static_cast<float>(-std::sin(2 * pi * j / period))};
  return {device, roots};
}

/// out[outer][k][inner] = the sum over j of in[outer][j][inner] exp(-2 pi i (first + j) k / period). These
/// transforms are short and partial, and differ from search to search: a card sums them in less time than it
/// takes to plan an FFT.
struct FourierSum {
  const Stored* in;
  const Stored* roots;
  int period;
  int first;
  int in_count;
  int out_count;
  int inner;

  [[nodiscard]] HARKER_HOST_DEVICE Stored at(std::size_t i) const {
    const auto k = static_cast<int>(i / inner % out_count);
    const Stored* column = in + i / inner / out_count * in_count * inner + i % inner;
    int turn = (first + period) * k % period;
    Stored sum{};
    for (int j = 0; j < in_count; ++j, column += inner) {
      const Pair term = times(pair_of(*column), pair_of(roots[turn]));
      sum = {sum.re + term.re, sum.im + term.im};
      turn += k;
      if (turn >= period) turn -= period;
    }
    return sum;
  }
};

struct StoreSums {
  FourierSum sum;
  Stored* out;

  HARKER_HOST_DEVICE void operator()(std::size_t i) const { out[i] = sum.at(i); }
};

struct SpreadData {
  SphereGrid sphere;
  Points reflections;
  const Linear* to_s;
  const float* weights;
  FixedPoint fixed;
  std::int32_t* nodes;

  HARKER_HOST_DEVICE void operator()(std::size_t item) const {
    const std::size_t i = item % reflections.count;
    sphere.spread(to_s[item / reflections.count], {reflections.x[i], reflections.y[i], reflections.z[i]},
                  [&](std::size_t node, float share) { fixed.add(nodes[node], share * weights[i]); });
  }
};

/// The data's and the model's, as [side][place on the ring][ring][shell].
struct FillNodes {
  SphereGrid sphere;
  const std::int32_t* data;
  FixedPoint fixed;
  HalfGrid transform;
  Linear to_grid;
  const Stored* roots;
  Stored* nodes;

  HARKER_HOST_DEVICE void operator()(std::size_t i) const {
    const auto shell = static_cast<int>(i % sphere.shells);
    const auto ring = static_cast<int>(i / sphere.shells % sphere.rings);
    const std::size_t along = i / sphere.shells / sphere.rings;
    nodes[i] = {fixed.value_of(data[sphere.ring_start(shell, ring) + along]), 0};
    const float across = sphere.radius(shell) * std::sin(sphere.polar_angle(ring));
    const Pair value = value_at(transform, to_grid,
                                {across * roots[along].re, -across * roots[along].im,
                                 sphere.radius(shell) * std::cos(sphere.polar_angle(ring))});
    nodes[sphere.size() + i] = {(dot(value, value) - 1) * sphere.solid_angle(ring), 0};
  }
};

/// The sizes of Y_lm for even l, as [l / 2][m][ring]. Those with m above l are not written.
struct TabulateHarmonics {
  Wigner wigner;
  float* sizes;

  HARKER_HOST_DEVICE void operator()(std::size_t i) const {
    const auto ring = static_cast<int>(i % wigner.angles);
    const auto m = static_cast<int>(i / wigner.angles);
    float before = 0;
    float d = wigner.first(ring, m, 0, wigner.size(m, 0));
    for (int l = m; l <= wigner.degree; ++l) {
      if (l % 2 == 0) sizes[(l / 2 * (wigner.degree + 1) + m) * wigner.angles + ring] = harmonic_norm(l) * d;
      const float next = next_wigner(wigner.step(l, m, 0), wigner.cosines()[ring], d, before);
      before = d;
      d = next;
    }
  }
};

/// Harmonics of both sides, as [side][l / 2][m][shell].
struct Coefficients {
  SphereGrid sphere;
  Stored* values;

  [[nodiscard]] constexpr int orders() const { return sphere.degree + 1; }
  [[nodiscard]] constexpr int degrees() const { return sphere.degree / 2 + 1; }
  [[nodiscard]] constexpr std::size_t size() const {
    return std::size_t{2} * degrees() * orders() * sphere.shells;
  }
  [[nodiscard]] constexpr const Stored* shells(int side, int l, int m) const {
    return values + ((side * degrees() + l / 2) * orders() + m) * sphere.shells;
  }
};

struct Expand {
  const Stored* waves;  ///< [side][m][ring][shell]
  const float* sizes;
  Coefficients out;

  HARKER_HOST_DEVICE void operator()(std::size_t i) const {
    const int shells = out.sphere.shells;
    const int rings = out.sphere.rings;
    const auto row = static_cast<int>(i / shells);
    const int m = row % out.orders();
    const int half_l = row / out.orders() % out.degrees();
    const int side = row / out.orders() / out.degrees();
    if (m > 2 * half_l) return;
    Stored sum{};
    for (int ring = 0; ring < rings; ++ring) {
      const float size = sizes[(half_l * out.orders() + m) * rings + ring];
      const Stored wave = waves[((side * out.orders() + m) * rings + ring) * shells + i % shells];
      sum = {sum.re + size * wave.re, sum.im + size * wave.im};
    }
    out.values[i] = sum;
  }
};

constexpr int series_team = 64;

/// The overlap's factors of exp(-i (m alpha + n gamma)), as [m / order][n][beta]; a team for each m and n.
struct SumSeries {
  Coefficients coefficients;
  Wigner wigner;
  int order;
  Stored* sums;

  [[nodiscard]] HARKER_HOST_DEVICE WignerStep weighted_step(int l, int m, int n) const {
    WignerStep step = wigner.step(l, m, n);
    if (l == 0 || l % 2 != 0) return step;
    const Stored* left = coefficients.shells(0, l, m);
    const Stored* right = coefficients.shells(1, l, std::abs(n));
    for (int shell = 0; shell < coefficients.sphere.shells; ++shell) {
      const Pair term = times({left[shell].re, -left[shell].im},
                              {right[shell].re, n < 0 ? -right[shell].im : right[shell].im});
      step.weight_re += order_factor(m, n) * term.re;
      step.weight_im += order_factor(m, n) * term.im;
    }
    return step;
  }

  HARKER_HOST_DEVICE void operator()(const Team<series_team>& team) const {
    const int columns = 2 * wigner.degree + 1;
    const int m = static_cast<int>(team.index() / columns) * order;
    const int n = static_cast<int>(team.index() % columns) - wigner.degree;
    const int lowest = std::max(m, std::abs(n));
    const int count = wigner.degree + 1 - lowest;
    auto* steps = team.scratch<WignerStep>();
    team.each(count, [&](int i) { steps[i] = weighted_step(lowest + i, m, n); });
    team.each(wigner.angles, [&](int beta) {
      const Pair sum =
          wigner_series(steps, count, wigner.cosines()[beta], wigner.first(beta, m, n, wigner.size(m, n)));
      sums[team.index() * wigner.angles + beta] = {sum.re, sum.im};
    });
  }
};

/// Takes [alpha][gamma][beta] to a RotationMap's order.
struct StoreMap {
  FourierSum sum;
  int betas;
  float* values;

  HARKER_HOST_DEVICE void operator()(std::size_t i) const {
    const std::size_t plane_size = std::size_t{1} * sum.out_count * sum.inner / betas;
    values[i % betas * plane_size + i / betas] = sum.at(i).re;
  }
};

class DeviceWigner {
 public:
  DeviceWigner(Device& device, const WignerTables& tables)
      : floats_(device, tables.floats),
        doubles_(device, tables.doubles),
        view_{tables.degree, tables.angles, floats_.data(), doubles_.data()} {}

  [[nodiscard]] const Wigner& view() const { return view_; }

 private:
  DeviceArray<float> floats_;
  DeviceArray<double> doubles_;
  Wigner view_;
};

void expand_both(Device& device, Points reflections, const RotationInput& input, Coefficients out) {
  const SphereGrid& sphere = input.sphere;
  constexpr float headroom = 1024;  // a node has a few dozen reflections at most
  const FixedPoint fixed(input.weights, headroom);
  const DeviceArray<Linear> to_s(device, input.to_s);
  const DeviceArray<float> weights(device, input.weights);
  DeviceArray<std::int32_t> data(device, sphere.size());
  data.set_to_zero();
  reflections.count = weights.size();
  for_each_item(device, to_s.size() * weights.size(),
                SpreadData{sphere, reflections, to_s.data(), weights.data(), fixed, data.data()});

  const DeviceArray<Stored> roots = roots_of_unity(device, sphere.ring_size);
  const DeviceArray<Stored> nodes(device, 2 * sphere.size());
  for_each_item(
      device, sphere.size(),
      FillNodes{sphere, data.data(), fixed, input.transform, input.to_grid, roots.data(), nodes.data()});
  const int ring_count = sphere.rings * sphere.shells;
  const DeviceArray<Stored> waves(device, 2 * out.orders() * ring_count);
  for_each_item(
      device, waves.size(),
      StoreSums{{nodes.data(), roots.data(), sphere.ring_size, 0, sphere.ring_size, out.orders(), ring_count},
                waves.data()});

  const DeviceWigner wigner(device, {sphere.degree, sphere.rings, sphere.step()});
  const DeviceArray<float> sizes(device, out.degrees() * out.orders() * sphere.rings);
  for_each_item(device, out.orders() * sphere.rings, TabulateHarmonics{wigner.view(), sizes.data()});
  for_each_item(device, out.size(), Expand{waves.data(), sizes.data(), out});
}

}  // namespace

std::vector<float> rotation_function(Device& device, Points reflections, const RotationInput& input) {
  Coefficients coefficients{input.sphere, nullptr};
  const DeviceArray<Stored> harmonics(device, coefficients.size());
  coefficients.values = harmonics.data();
  expand_both(device, reflections, input, coefficients);

  const EulerGrid& euler = input.euler;
  const int rows = euler.degree / euler.order + 1;
  const int columns = 2 * euler.degree + 1;
  const DeviceWigner wigner(device, {euler.degree, euler.betas, euler.beta_step});
  const DeviceArray<Stored> series(device, rows * columns * euler.betas);
  for_each_team<series_team>(device, rows * columns, (euler.degree + 1) * sizeof(WignerStep),
                             SumSeries{coefficients, wigner.view(), euler.order, series.data()});

  const DeviceArray<Stored> gamma_roots = roots_of_unity(device, euler.gammas);
  const DeviceArray<Stored> alpha_roots = roots_of_unity(device, euler.alphas);
  const int sheet = euler.gammas * euler.betas;
  const DeviceArray<Stored> sheets(device, rows * sheet);
  for_each_item(device, sheets.size(),
                StoreSums{{series.data(), gamma_roots.data(), euler.gammas, -euler.degree, columns,
                           euler.gammas, euler.betas},
                          sheets.data()});
  const DeviceArray<float> map(device, euler.alphas * sheet);
  for_each_item(device, map.size(),
                StoreMap{{sheets.data(), alpha_roots.data(), euler.alphas, 0, rows, euler.alphas, sheet},
                         euler.betas,
                         map.data()});
  return map.download();
}

}  // namespace harker::place::device
