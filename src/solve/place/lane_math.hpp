// What placement computes for one reflection, written once for a vector of them and for one thread of a card.
//
// A vector's functions must be compiled once for each instruction set, so this file has no guard and no
// namespace. Include it after kernels.hpp, base/units.hpp and bessel_series.hpp, in a namespace that defines
// Floats with its operators, Mask, HARKER_LANE_FUNCTION to stand before a function, and the primitives all,
// choose, either, larger, root, exponential, logarithm, nearest_whole, whole_below, sign_of, offsets_in and
// load_neighbours.

inline constexpr float two_pi = 2 * pi;

struct Pair {
  Floats re;
  Floats im;
};

struct Triple {
  Floats x;
  Floats y;
  Floats z;
};

HARKER_LANE_FUNCTION Floats dot(const Shift& row, Triple p) {
  return all(row[0]) * p.x + all(row[1]) * p.y + all(row[2]) * p.z;
}
HARKER_LANE_FUNCTION Floats dot(Pair a, Pair b) { return a.re * b.re + a.im * b.im; }
HARKER_LANE_FUNCTION Pair times(Pair a, Pair b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
HARKER_LANE_FUNCTION Pair minus(Pair a, Pair b) { return {a.re - b.re, a.im - b.im}; }
HARKER_LANE_FUNCTION Pair mix(Pair a, Pair b, Floats t) {
  return {a.re + t * (b.re - a.re), a.im + t * (b.im - a.im)};
}

template <std::size_t power = 0, std::size_t size>
HARKER_LANE_FUNCTION Floats polynomial(Floats x, const std::array<double, size>& rising) {
  if constexpr (power + 1 == size) {
    return all(static_cast<float>(rising[power]));
  } else {
    return polynomial<power + 1>(x, rising) * x + all(static_cast<float>(rising[power]));
  }
}

/// exp(2 pi i turns) to 1e-4, from the series of the half angle.
HARKER_LANE_FUNCTION Pair phase_factor(Floats turns) {
  const Floats half = (turns - nearest_whole(turns)) * all(two_pi / 2);
  const Floats x = half * half;
  const Floats sin = half * polynomial(x, std::array{1., -1. / 6, 1. / 120, -1. / 5040, 1. / 362880});
  const Floats cos = polynomial(x, std::array{1., -1. / 2, 1. / 24, -1. / 720, 1. / 40320});
  return {cos * cos - sin * sin, all(2) * sin * cos};
}

/// A grid's value, interpolated along z, and how much it rises in one step.
struct Edge {
  Pair value;
  Pair rise;
};

template <typename Offsets>
HARKER_LANE_FUNCTION Edge edge_at(const float* row, const Offsets& offsets, Floats fraction) {
  const std::array<Floats, 4> ends = load_neighbours(row, offsets);
  const Pair below{ends[0], ends[1]};
  const Pair above{ends[2], ends[3]};
  return {mix(below, above, fraction), minus(above, below)};
}

/// The grid cell around a point, or around its Friedel mate where `sign` is -1.
struct Cell {
  Floats sign;
  Floats x;  ///< the point's place in the cell
  Floats y;
  std::array<Edge, 4> edges;  ///< at x, y = 00, 01, 10, 11
};

HARKER_LANE_FUNCTION Cell cell_around(HalfGrid grid, const Linear& to_grid, Triple point) {
  const Floats z = dot(to_grid[2], point);
  const Floats sign = sign_of(z);
  const Triple q{sign * dot(to_grid[0], point), sign * dot(to_grid[1], point), sign * z};
  const Triple low{whole_below(q.x), whole_below(q.y), whole_below(q.z)};
  const auto offsets = offsets_in(grid, low.x, low.y * all(grid.stride_y) + low.z * all(2));
  const Floats up = q.z - low.z;
  return {sign,
          q.x - low.x,
          q.y - low.y,
          {edge_at(grid.origin, offsets, up), edge_at(grid.origin + grid.stride_y, offsets, up),
           edge_at(grid.origin + grid.stride_x, offsets, up),
           edge_at(grid.origin + grid.stride_x + grid.stride_y, offsets, up)}};
}

/// grid(to_grid * point), by trilinear interpolation.
HARKER_LANE_FUNCTION Pair value_at(HalfGrid grid, const Linear& to_grid, Triple point) {
  const Cell cell = cell_around(grid, to_grid, point);
  const std::array<Edge, 4>& e = cell.edges;
  const Pair value = mix(mix(e[0].value, e[1].value, cell.y), mix(e[2].value, e[3].value, cell.y), cell.x);
  return {value.re, cell.sign * value.im};
}

/// Re(conj(slope) * grid(to_grid * point) * exp(2 pi i point . shift)), and its derivatives, less the factor
/// `point`, by each row of `to_grid` and by `shift`.
struct Pull {
  Floats value;
  std::array<Floats, 4> by;
};

HARKER_LANE_FUNCTION Pull pull_at(HalfGrid grid, const Linear& to_grid, const Shift& shift, Triple point,
                                  Pair slope) {
  const Cell cell = cell_around(grid, to_grid, point);
  const std::array<Edge, 4>& e = cell.edges;
  Pair pull = times(slope, phase_factor(all(0) - dot(shift, point)));
  pull.im = pull.im * cell.sign;
  const Pair low = mix(e[0].value, e[1].value, cell.y);
  const Pair high = mix(e[2].value, e[3].value, cell.y);
  const Pair value = mix(low, high, cell.x);
  const Pair along_y = mix(minus(e[1].value, e[0].value), minus(e[3].value, e[2].value), cell.x);
  const Pair along_z = mix(mix(e[0].rise, e[1].rise, cell.y), mix(e[2].rise, e[3].rise, cell.y), cell.x);
  return {
      dot(pull, value),
      {cell.sign * dot(pull, minus(high, low)), cell.sign * dot(pull, along_y),
       cell.sign * dot(pull, along_z), cell.sign * all(two_pi) * (pull.im * value.re - pull.re * value.im)}};
}

struct PhaseIntegral {
  Floats scaled;  ///< exp(-exponent) times I0(x), or times cosh(x) if centric
  Floats exponent;
  Floats merit;  ///< I1(x) / I0(x), or tanh(x)
};

HARKER_LANE_FUNCTION PhaseIntegral phase_integral(Floats x, Mask centric) {
  constexpr float join = bessel::join;
  const Mask far = x >= all(join);
  const Floats t = x * x * all(1 / square(join));
  const Floats u = all(join) / larger(x, all(join));
  const Floats i0 = choose(far, polynomial(u, bessel::far_i0()), polynomial(t, bessel::near_i0()));
  const Floats i1 = choose(far, polynomial(u, bessel::far_i1()), x * polynomial(t, bessel::near_i1()));
  const Floats decay = exponential(larger(all(-2) * x, all(-30)));
  return {choose(centric, all(0.5F) * (all(1) + decay), choose(far, i0 * root(u * all(1 / join)), i0)),
          choose(either(centric, far), x, all(0)),
          choose(centric, all(1) - decay, i1) / choose(centric, all(1) + decay, i0)};
}

/// See sum_gain.
struct Gain {
  Floats value;
  Pair by_expected;
  Floats by_explained;
};

HARKER_LANE_FUNCTION Gain gain_at(Floats e, Floats d, Floats freedom, Pair expected, Floats explained) {
  constexpr float least_variance = 0.05F;  // no rigid model is better than this
  const Floats length = root(dot(expected, expected) + all(1e-12F));
  const Floats a = d * length;
  const Floats variance = larger(all(1) - d * d * explained, all(least_variance));
  const Floats precision = all(1) / variance;
  const Mask centric = freedom < all(1);
  const Floats squares = e * e + a * a;
  const PhaseIntegral integral = phase_integral(all(2) * freedom * e * a * precision, centric);
  const Floats density = integral.scaled * choose(centric, root(precision), precision);
  const Floats weight = freedom * precision * d;
  const Floats pull = all(2) * weight * (integral.merit * e - a) / length;
  const Floats misfit = (squares - all(2) * integral.merit * e * a) * precision;
  return {logarithm(density) + integral.exponent + freedom * (e * e - squares * precision),
          {pull * expected.re, pull * expected.im},
          choose(variance > all(least_variance), weight * d * (all(1) - misfit), all(0))};
}

/// Wigner's d at the next degree.
HARKER_LANE_FUNCTION Floats next_wigner(const WignerStep& step, Floats cos_beta, Floats d, Floats before) {
  return (all(step.slope) * cos_beta - all(step.offset)) * d - all(step.back) * before;
}

/// See sum_wigner_series.
HARKER_LANE_FUNCTION Pair wigner_series(const WignerStep* steps, std::size_t count, Floats cos_beta,
                                        Floats d) {
  Floats before = all(0);
  Pair sum{all(0), all(0)};
  for (const WignerStep* step = steps; step != steps + count; ++step) {
    sum = {sum.re + all(step->weight_re) * d, sum.im + all(step->weight_im) * d};
    const Floats next = next_wigner(*step, cos_beta, d, before);
    before = d;
    d = next;
  }
  return sum;
}
