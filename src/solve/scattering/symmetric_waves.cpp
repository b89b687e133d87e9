#include "solve/scattering/symmetric_waves.hpp"

#include <numeric>

#include "base/units.hpp"
#include "compute/parallel.hpp"

namespace harker {
namespace {

constexpr std::size_t chunk = 2048;
constexpr int full_turn = gemmi::Op::DEN;

int phase_steps(const gemmi::Miller& hkl, const gemmi::Op::Tran& shift) {
  const int steps = (hkl[0] * shift[0] + hkl[1] * shift[1] + hkl[2] * shift[2]) % full_turn;
  return steps < 0 ? steps + full_turn : steps;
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

template <typename Visit>
void SymmetricWaves::for_each_mate(const gemmi::Miller& hkl, const Visit& visit) const {
  for (std::size_t i = 1; i < operations_.cen_ops.size(); ++i)
    if (phase_steps(hkl, operations_.cen_ops[i]) != 0) return;
  for (const gemmi::Op& op : operations_.sym_ops)
    visit(op.apply_to_hkl(hkl), turns_[phase_steps(hkl, op.tran)]);
}

SymmetricWaves::SymmetricWaves(const gemmi::SpaceGroup& group, std::vector<gemmi::Miller> indices)
    : operations_(group.operations()), indices_(std::move(indices)) {
  for (int n = 0; n < full_turn; ++n)
    turns_[n] = Complex(std::polar<double>(operations_.cen_ops.size(), 2 * pi * n / full_turn));
  for (const gemmi::Miller& hkl : indices_) {
    for_each_mate(hkl, [&](const gemmi::Miller& mate, Complex /*factor*/) {
      for (int i = 0; i < 3; ++i) max_index_[i] = std::max(max_index_[i], std::abs(mate[i]));
    });
  }
}

std::vector<Complex> SymmetricWaves::collect(const FourierGrid& grid) const {
  std::vector<Complex> f(indices_.size());
  parallel_chunks(f.size(), chunk, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      Complex sum = 0;
      for_each_mate(indices_[i], [&](const gemmi::Miller& mate, Complex factor) {
        sum += factor * grid.coefficient(mate);
      });
      f[i] = sum;
    }
  });
  return f;
}

void SymmetricWaves::scatter(std::span<const Complex> f, FourierGrid& grid) const {
  parallel_chunks(f.size(), chunk, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i)
      for_each_mate(indices_[i], [&](const gemmi::Miller& mate, Complex factor) {
        grid.add_wave(mate, f[i] * std::conj(factor));
      });
  });
}

}  // namespace harker
