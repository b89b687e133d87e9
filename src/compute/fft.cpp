#include "compute/fft.hpp"

#include <fftw3.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <mutex>
#include <new>
#include <numeric>

#include "compute/fftw_planner.hpp"
#include "compute/parallel.hpp"

namespace harker {
namespace {

constexpr std::size_t alignment = 64;

/// Columns are transformed this many at a time: one cache line of each row.
constexpr int block_width = alignment / sizeof(Complex);

float* allocate(std::size_t floats) {
  return static_cast<float*>(::operator new(floats * sizeof(float), std::align_val_t{alignment}));
}

/// Aligned memory of the calling thread, valid until its next call.
Complex* scratch(std::size_t count) {
  struct alignas(alignment) Line {
    std::array<Complex, block_width> values;
  };
  thread_local std::vector<Line> lines;
  lines.resize(std::max(lines.size(), count / block_width + 1));
  return lines.front().values.data();
}

fftwf_complex* as_fftw(void* values) { return static_cast<fftwf_complex*>(values); }

enum class Shape { Row, ColumnBlock, Plane };

/// Only a plane is transformed in place.
fftwf_plan make_plan(Shape shape, int n, int columns, int sign) {
  const std::size_t count = std::size_t{1} * n * std::max(columns, block_width);
  const std::unique_ptr<fftwf_complex, void (*)(void*)> memory(fftwf_alloc_complex(2 * count), fftwf_free);
  fftwf_complex* in = memory.get();
  fftwf_complex* out = in + count;
  if (shape == Shape::Plane) return fftwf_plan_dft_2d(n, columns, in, in, sign, FFTW_ESTIMATE);
  constexpr unsigned flags = FFTW_ESTIMATE | FFTW_DESTROY_INPUT;
  if (shape == Shape::ColumnBlock)
    return fftwf_plan_many_dft(1, &n, block_width, in, nullptr, block_width, 1, out, nullptr, block_width, 1,
                               sign, flags);
  return sign == FFTW_FORWARD ? fftwf_plan_dft_r2c_1d(n, *in, out, flags)
                              : fftwf_plan_dft_c2r_1d(n, in, *out, flags);
}

/// Plans are made once and kept.
fftwf_plan plan_for(Shape shape, int n, int sign, int columns = 0) {
  static std::map<std::tuple<Shape, int, int, int>, fftwf_plan> plans;
  const std::scoped_lock lock(fftw_planner_mutex);
  fftwf_plan& plan = plans[{shape, n, columns, sign}];
  if (plan == nullptr) plan = make_plan(shape, n, columns, sign);
  return plan;
}

bool within(int position, int size, int max_index) {
  return std::min(position, size - position) <= max_index;
}

/// Transforms the first `count` columns of `n` rows. Rows that are not `read` count as zero.
template <typename Read, typename Written>
void transform_columns(fftwf_plan plan, float* first_row, std::size_t stride, int n, int count,
                       const Read& read, const Written& written) {
  Complex* in = scratch(2 * n * block_width);
  Complex* out = in + n * block_width;
  for (int column = 0; column < count; column += block_width) {
    float* start = first_row + 2 * column;
    for (int i = 0; i < n; ++i) {
      if (read(i)) {
        std::memcpy(as_fftw(in + i * block_width), start + i * stride, alignment);
      } else {
        std::memset(as_fftw(in + i * block_width), 0, alignment);
      }
    }
    fftwf_execute_dft(plan, as_fftw(in), as_fftw(out));
    for (int i = 0; i < n; ++i)
      if (written(i)) std::memcpy(start + i * stride, out + i * block_width, alignment);
  }
}

bool plane_is_used(const Pruning& pruning, const GridSize& size, int w) {
  return pruning.used_rows.empty() ||
         std::ranges::any_of(pruning.used_rows.subspan(w * size[1], size[1]), std::identity{});
}

}  // namespace

int good_fft_size(double least, int factor) {
  const int step = std::lcm(2, factor);
  for (int multiple = std::max(1, static_cast<int>(std::ceil(least / step)));; ++multiple) {
    int rest = multiple;
    for (const int prime : {2, 3, 5})
      while (rest % prime == 0) rest /= prime;
    if (rest == 1) return multiple * step;
  }
}

std::vector<Complex> real_fft(std::span<const float> values) {
  const int n = static_cast<int>(values.size());
  Complex* in = scratch(2 * n * block_width);
  Complex* out = in + n * block_width;
  std::ranges::copy(values, *as_fftw(in));
  fftwf_execute_dft_r2c(plan_for(Shape::Row, n, FFTW_FORWARD), *as_fftw(in), as_fftw(out));
  return {out, out + n / 2 + 1};
}

void complex_fft_2d(std::span<Complex> values, int rows, int columns, int sign) {
  Complex* aligned = scratch(values.size());
  std::ranges::copy(values, aligned);
  fftwf_execute_dft(plan_for(Shape::Plane, rows, sign, columns), as_fftw(aligned), as_fftw(aligned));
  std::copy_n(aligned, values.size(), values.begin());
}

void FourierGrid::Free::operator()(float* memory) const {
  ::operator delete(memory, std::align_val_t{alignment});
}

FourierGrid::FourierGrid(const GridSize& size)
    : size_(size),
      row_stride_((size[0] / 2 / block_width + 1) * block_width * 2),
      plane_stride_(row_stride_ * size[1] + plane_slack),
      memory_(allocate(plane_stride_ * size[2])) {
  clear();
}

void FourierGrid::clear() {
  parallel_for(size_[2],
               [&](std::size_t w) { std::fill_n(&memory_[w * plane_stride_], plane_stride_, 0.0F); });
}

void FourierGrid::clear_coefficients(const std::array<int, 3>& max_index) {
  const std::size_t floats = 2 * block_width * (std::min(size_[0] / 2, max_index[0]) / block_width + 1);
  parallel_for(size_[2], [&](std::size_t plane) {
    const int w = static_cast<int>(plane);
    for (int v = 0; within(w, size_[2], max_index[2]) && v < size_[1]; ++v)
      if (within(v, size_[1], max_index[1])) std::fill_n(row(v, w), floats, 0.0F);
  });
}

void FourierGrid::to_coefficients(const Pruning& pruning) {
  transform_planes(pruning, FFTW_FORWARD);
  transform_across_planes(pruning, FFTW_FORWARD);
}

void FourierGrid::to_values(const Pruning& pruning) {
  transform_across_planes(pruning, FFTW_BACKWARD);
  transform_planes(pruning, FFTW_BACKWARD);
}

void FourierGrid::transform_planes(const Pruning& pruning, int sign) {
  const auto [nu, nv, nw] = size_;
  fftwf_plan along_u = plan_for(Shape::Row, nu, sign);
  fftwf_plan along_v = plan_for(Shape::ColumnBlock, nv, sign);
  const int columns = std::min(nu / 2, pruning.max_index[0]) + 1;
  parallel_for(nw, [&](std::size_t plane) {
    const int w = static_cast<int>(plane);
    if (!plane_is_used(pruning, size_, w)) return;
    const auto used = [&](int v) { return pruning.used_rows.empty() || pruning.used_rows[v + w * nv] != 0; };
    const auto in_band = [&](int v) { return within(v, nv, pruning.max_index[1]); };
    if (sign == FFTW_BACKWARD) transform_columns(along_v, row(0, w), row_stride_, nv, columns, in_band, used);
    fftwf_complex* copy = as_fftw(scratch(row_stride_));
    for (int v = 0; v < nv; ++v) {
      if (!used(v)) continue;
      std::copy_n(row(v, w), row_stride_, *copy);
      if (sign == FFTW_FORWARD) {
        fftwf_execute_dft_r2c(along_u, *copy, as_fftw(row(v, w)));
      } else {
        std::fill(*copy + 2 * columns, *copy + row_stride_, 0.0F);
        fftwf_execute_dft_c2r(along_u, copy, row(v, w));
      }
    }
    if (sign == FFTW_FORWARD) transform_columns(along_v, row(0, w), row_stride_, nv, columns, used, in_band);
  });
}

void FourierGrid::transform_across_planes(const Pruning& pruning, int sign) {
  const auto [nu, nv, nw] = size_;
  fftwf_plan along_w = plan_for(Shape::ColumnBlock, nw, sign);
  const int columns = std::min(nu / 2, pruning.max_index[0]) + 1;
  std::vector<std::uint8_t> used_planes(nw);
  for (int w = 0; w < nw; ++w) used_planes[w] = plane_is_used(pruning, size_, w);
  const auto used = [&](int w) { return used_planes[w] != 0; };
  const auto in_band = [&](int w) { return within(w, nw, pruning.max_index[2]); };
  parallel_for(nv, [&](std::size_t line) {
    const int v = static_cast<int>(line);
    if (!within(v, nv, pruning.max_index[1])) return;
    if (sign == FFTW_FORWARD) {
      transform_columns(along_w, row(v, 0), plane_stride_, nw, columns, used, in_band);
    } else {
      transform_columns(along_w, row(v, 0), plane_stride_, nw, columns, in_band, used);
    }
  });
}

}  // namespace harker
