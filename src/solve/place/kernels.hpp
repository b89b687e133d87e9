#pragma once

#include <array>
#include <cstddef>

// The vectorised loops of molecular replacement.

namespace harker::place {

/// Every array that a kernel walks has a multiple of this length, so no loop has a tail.
inline constexpr std::size_t block = 16;

constexpr std::size_t whole_blocks(std::size_t count) { return (count + block - 1) / block * block; }

/// A complex function on the half z >= 0 of a grid; the other half follows from Friedel's law.
struct HalfGrid {
  const float* origin;  ///< real and imaginary part in turn; neighbours along z are adjacent
  int stride_x;         ///< in floats
  int stride_y;
};

struct Points {
  const float* x;
  const float* y;
  const float* z;
  std::size_t count;
};

struct Complexes {
  float* re;
  float* im;
};

struct ConstComplexes {
  const float* re;
  const float* im;
};

using Shift = std::array<float, 3>;
using Linear = std::array<Shift, 3>;  ///< rows

constexpr Shift applied(const Linear& matrix, const Shift& v) {
  Shift result{};
  for (std::size_t row = 0; row < 3; ++row)
    result[row] = matrix[row][0] * v[0] + matrix[row][1] * v[1] + matrix[row][2] * v[2];
  return result;
}

/// values = grid(to_grid * point), by trilinear interpolation.
void look_up(HalfGrid grid, const Linear& to_grid, Points points, Complexes values);

/// sum += values * exp(2 pi i point . shift)
void add_shifted(ConstComplexes values, const Shift& shift, Points points, Complexes sum);

struct LookUpGradient {
  Linear to_grid;
  Shift shift;
};

/// Derivatives of the sum over points of Re(conj(slope) * grid(to_grid * point) * exp(2 pi i point . shift)).
LookUpGradient look_up_gradient(HalfGrid grid, const Linear& to_grid, const Shift& shift, Points points,
                                ConstComplexes slope);

/// Reflections as the intensity likelihood sees them (Read and McCoy 2016, Acta Cryst. D72, 375).
struct Observed {
  const float* e;        ///< effective normalised amplitude
  const float* d_obs;    ///< its correlation with the true one
  const float* freedom;  ///< 1 if acentric, 1/2 if centric
  std::size_t count;
};

/// Log-likelihood gain over Wilson's distribution. `expected` is sigma-A times the model's normalised
/// structure factor, and `explained` is sigma-A squared.
double sum_gain(Observed observed, ConstComplexes expected, const float* explained);

/// The same, with its derivatives by `expected` and by `explained`.
double sum_gain(Observed observed, ConstComplexes expected, const float* explained, Complexes by_expected,
                float* by_explained);

/// One step of the recurrence of Wigner's d in the degree: d' = (slope * cos(beta) - offset) * d - back *
/// d_before.
struct WignerStep {
  float slope;
  float offset;
  float back;
  float weight_re;  ///< of d, before the step
  float weight_im;
};

/// sums = the weighted sum of d over all steps, at `count` angles, starting from d = `first`.
void sum_wigner_series(const WignerStep* steps, std::size_t step_count, const float* cos_beta,
                       const float* first, std::size_t count, Complexes sums);

}  // namespace harker::place
