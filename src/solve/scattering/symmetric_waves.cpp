#include "solve/scattering/symmetric_waves.hpp"

#include <map>
#include <numeric>

#include "base/units.hpp"
#include "compute/parallel.hpp"
#include "crystal/equivalents.hpp"

namespace harker {
namespace {

constexpr std::size_t chunk = 1024;
static_assert(WaveOperation::full_turn == gemmi::Op::DEN);

/// Without the check for infinities that slows the standard product.
Complex product(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

/// Calls `visit(i, mate, factor)` for each index and rotation, where F(indices[i]) is the sum of factor
/// F1(mate). Calls for different indices run in parallel.
template <typename Visit>
void for_each_mate(const WaveList& waves, const Visit& visit) {
  parallel_chunks(waves.order.size(), chunk, [&](std::size_t begin, std::size_t end) {
    for (const WaveOperation& operation : waves.operations)
      for (const std::uint32_t i : std::span(waves.order).subspan(begin, end - begin))
        visit(i, operation.mate(waves.indices[i]), waves.turns[operation.phase_steps(waves.indices[i])]);
  });
}

std::array<int, 3> max_index_of(const WaveList& waves) {
  // Each column of a rotation gives one index of a mate, and few columns differ by more than their sign.
  std::map<gemmi::Miller, int> largest;
  std::array<int, 3> result{};
  for (const WaveOperation& operation : waves.operations) {
    for (int i = 0; i < 3; ++i) {
      const gemmi::Miller& column = operation.columns[i];
      const auto [known, is_new] =
          largest.try_emplace(std::max(column, {-column[0], -column[1], -column[2]}));
      for (std::size_t j = 0; is_new && j < waves.indices.size(); ++j)
        known->second = std::max(known->second, std::abs(WaveOperation::dot(waves.indices[j], column)));
      result[i] = std::max(result[i], known->second);
    }
  }
  return result;
}

}  // namespace

GridSize grid_size(const gemmi::UnitCell& cell, double spacing, const gemmi::SpaceGroup* group) {
  std::array<double, 3> least{1 / (cell.ar * spacing), 1 / (cell.br * spacing), 1 / (cell.cr * spacing)};
  std::array<int, 3> factors{1, 1, 1};
  if (group != nullptr) {
    const gemmi::GroupOps operations = group->operations();
    factors = operations.find_grid_factors();
    for (int i = 0; i < 3; ++i) {
      for (int j = 0; j < 3; ++j) {
        if (!operations.are_directions_symmetry_related(i, j)) continue;
        least[i] = least[j] = std::max(least[i], least[j]);
        factors[i] = factors[j] = std::lcm(factors[i], factors[j]);
      }
    }
  }
  return {good_fft_size(least[0], factors[0]), good_fft_size(least[1], factors[1]),
          good_fft_size(least[2], factors[2])};
}

WaveList symmetric_waves(const gemmi::SpaceGroup& group, std::vector<gemmi::Miller> indices) {
  WaveList waves{.indices = std::move(indices)};
  const gemmi::GroupOps operations = group.operations();
  for (const gemmi::Op& op : operations.sym_ops) {
    WaveOperation& operation = waves.operations.emplace_back(WaveOperation{op.transposed_rot(), op.tran});
    for (gemmi::Miller& column : operation.columns)
      for (int& element : column) element /= gemmi::Op::DEN;
  }
  for (int n = 0; n < gemmi::Op::DEN; ++n)
    waves.turns[n] = Complex(std::polar<double>(operations.cen_ops.size(), 2 * pi * n / gemmi::Op::DEN));

  std::vector<gemmi::Miller> reversed = waves.indices;
  for (gemmi::Miller& hkl : reversed) std::swap(hkl[0], hkl[2]);
  const Bulk<std::uint32_t> order = order_by_index(reversed);
  waves.order.assign(order.begin(), order.end());
  for (const gemmi::Op::Tran& shift : std::span(operations.cen_ops).subspan(1)) {
    const WaveOperation centring{.shift = shift};
    std::erase_if(waves.order, [&](std::uint32_t i) { return centring.phase_steps(waves.indices[i]) != 0; });
  }
  waves.max_index = max_index_of(waves);
  return waves;
}

std::vector<Complex> WaveList::collect(const FourierGrid& grid) const {
  std::vector<Complex> f(indices.size());
  for_each_mate(*this, [&](std::size_t i, const gemmi::Miller& mate, Complex factor) {
    f[i] += product(factor, grid.coefficient(mate));
  });
  return f;
}

void WaveList::scatter(std::span<const Complex> f, FourierGrid& grid) const {
  for_each_mate(*this, [&](std::size_t i, const gemmi::Miller& mate, Complex factor) {
    grid.add_wave(mate, product(f[i], std::conj(factor)));
  });
}

}  // namespace harker
