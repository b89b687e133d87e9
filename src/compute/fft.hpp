#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <vector>

namespace harker {

// No transform is normalised. Plans do not depend on timing or on the thread count, so neither do results.
// Any thread may call any function here.

using Complex = std::complex<float>;

/// The least even size, no smaller than `least` and a multiple of `factor`, with no prime factor above 5.
int good_fft_size(double least, int factor = 1);

/// X[k] = sum over j of x[j] exp(-2 pi i j k / n), for k up to n / 2.
std::vector<Complex> real_fft(std::span<const float> values);

/// In place: X[p][q] = sum of x[r][c] exp(sign 2 pi i (p r / rows + q c / columns)), columns fastest.
void complex_fft_2d(std::span<Complex> values, int rows, int columns, int sign);

/// Points along each axis of a periodic grid. The first axis runs fastest in memory.
using GridSize = std::array<int, 3>;

/// A grid coordinate brought into 0 .. size - 1.
constexpr int wrapped(int i, int size) {
  if (i >= 0 && i < size) return i;
  const int rest = i % size;
  return rest < 0 ? rest + size : rest;
}

constexpr std::size_t point_count(const GridSize& size) {
  return std::size_t{1} * size[0] * size[1] * size[2];
}

/// The place of any point in a grid without padding.
constexpr std::size_t point_index(const GridSize& size, int u, int v, int w) {
  return wrapped(u, size[0]) +
         size[0] * (wrapped(v, size[1]) + std::size_t{1} * size[1] * wrapped(w, size[2]));
}

/// The parts of a transform that can be skipped.
struct Pruning {
  /// Coefficients with a larger |h|, |k| or |l| are zero on the way in, and undefined on the way out.
  std::array<int, 3> max_index{all, all, all};
  /// One flag for each row (v + w * size[1]), or empty for all. Other rows count as zero on the way in, and
  /// are undefined on the way out.
  std::span<const std::uint8_t> used_rows;

  static constexpr int all = std::numeric_limits<int>::max();
};

/// Real values on a periodic grid or, in the same memory, their Fourier coefficients, with crystallography's
/// signs: F(h) = sum of rho(x) exp(2 pi i h.x), and rho(x) = sum of F(h) exp(-2 pi i h.x).
class FourierGrid {
 public:
  /// A whole SIMD vector that starts anywhere in a row stays inside the memory of that row's plane.
  static constexpr int plane_slack = 16;

  /// Starts as zeros.
  explicit FourierGrid(const GridSize& size);

  [[nodiscard]] const GridSize& size() const { return size_; }
  [[nodiscard]] std::size_t point_count() const { return harker::point_count(size_); }
  [[nodiscard]] std::size_t row_stride() const { return row_stride_; }

  float* row(int v, int w) { return &memory_[v * row_stride_ + w * plane_stride_]; }
  [[nodiscard]] const float* row(int v, int w) const { return &memory_[v * row_stride_ + w * plane_stride_]; }
  float& value(int u, int v, int w) { return row(v, w)[u]; }
  [[nodiscard]] float value(int u, int v, int w) const { return row(v, w)[u]; }

  /// F(h) for any index within half the grid's size.
  [[nodiscard]] Complex coefficient(const std::array<int, 3>& hkl) const {
    if (hkl[0] < 0) return stored(-hkl[0], -hkl[1], -hkl[2]);
    return std::conj(stored(hkl[0], hkl[1], hkl[2]));
  }

  /// Adds `f` to F(h) and its conjugate to F(-h), so that the values gain 2 Re f exp(-2 pi i h.x).
  void add_wave(const std::array<int, 3>& hkl, Complex f) {
    if (hkl[0] >= 0) stored(hkl[0], hkl[1], hkl[2]) += std::conj(f);
    if (hkl[0] <= 0) stored(-hkl[0], -hkl[1], -hkl[2]) += f;
  }

  void clear();
  /// Clears only as much as `to_values` reads when it is pruned to `max_index`.
  void clear_coefficients(const std::array<int, 3>& max_index);
  void to_coefficients(const Pruning& pruning = {});
  void to_values(const Pruning& pruning = {});

 private:
  /// The conjugate of F(h) for h >= 0, which is how FFTW keeps it.
  [[nodiscard]] Complex& stored(int h, int k, int l) const {
    const std::size_t start =
        (k < 0 ? k + size_[1] : k) * row_stride_ + (l < 0 ? l + size_[2] : l) * plane_stride_;
    return reinterpret_cast<Complex*>(&memory_[start])[h];
  }
  void transform_planes(const Pruning& pruning, int sign);
  void transform_across_planes(const Pruning& pruning, int sign);

  struct Free {
    void operator()(float* memory) const;
  };

  GridSize size_;
  std::size_t row_stride_;
  std::size_t plane_stride_;
  std::unique_ptr<float[], Free> memory_;
};

}  // namespace harker
