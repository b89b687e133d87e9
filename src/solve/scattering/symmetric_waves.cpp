#include "solve/scattering/symmetric_waves.hpp"

#include <map>
#include <numeric>

#include "base/units.hpp"
#include "compute/parallel.hpp"
#include "crystal/equivalents.hpp"

namespace harker {
namespace {

constexpr std::size_t chunk = 1024;
constexpr int full_turn = gemmi::Op::DEN;

int dot(const gemmi::Miller& a, const std::array<int, 3>& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

unsigned phase_steps(const gemmi::Miller& hkl, const gemmi::Op::Tran& shift) {
  constexpr int many_turns = full_turn << 20;
  return static_cast<unsigned>(dot(hkl, shift) + many_turns) % full_turn;
}

/// Without the check for infinities that slows the standard product.
Complex product(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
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

SymmetricWaves::SymmetricWaves(const gemmi::SpaceGroup& group, std::vector<gemmi::Miller> indices)
    : indices_(std::move(indices)) {
  const gemmi::GroupOps operations = group.operations();
  for (gemmi::Op op : operations.sym_ops) {
    for (std::array<int, 3>& row : op.rot)
      for (int& element : row) element /= gemmi::Op::DEN;
    operations_.push_back(op);
  }
  for (int n = 0; n < full_turn; ++n)
    turns_[n] = Complex(std::polar<double>(operations.cen_ops.size(), 2 * pi * n / full_turn));

  std::vector<gemmi::Miller> reversed = indices_;
  for (gemmi::Miller& hkl : reversed) std::swap(hkl[0], hkl[2]);
  const Bulk<std::uint32_t> order = order_by_index(reversed);
  order_.assign(order.begin(), order.end());
  for (const gemmi::Op::Tran& centring : std::span(operations.cen_ops).subspan(1))
    std::erase_if(order_, [&](std::uint32_t i) { return phase_steps(indices_[i], centring) != 0; });

  // Each column of a rotation gives one index of a mate, and few columns differ by more than their sign.
  std::map<gemmi::Miller, int> largest;
  for (const gemmi::Op& op : operations_) {
    for (int i = 0; i < 3; ++i) {
      const gemmi::Miller column{op.rot[0][i], op.rot[1][i], op.rot[2][i]};
      const auto [known, is_new] =
          largest.try_emplace(std::max(column, {-column[0], -column[1], -column[2]}));
      for (std::size_t j = 0; is_new && j < indices_.size(); ++j)
        known->second = std::max(known->second, std::abs(dot(indices_[j], column)));
      max_index_[i] = std::max(max_index_[i], known->second);
    }
  }
}

template <typename Visit>
void SymmetricWaves::for_each_mate(const Visit& visit) const {
  parallel_chunks(order_.size(), chunk, [&](std::size_t begin, std::size_t end) {
    for (const gemmi::Op& op : operations_) {
      for (const std::uint32_t i : std::span(order_).subspan(begin, end - begin)) {
        const gemmi::Miller& hkl = indices_[i];
        const auto turned = [&](int axis) {
          return dot(hkl, {op.rot[0][axis], op.rot[1][axis], op.rot[2][axis]});
        };
        visit(i, gemmi::Miller{turned(0), turned(1), turned(2)}, turns_[phase_steps(hkl, op.tran)]);
      }
    }
  });
}

std::vector<Complex> SymmetricWaves::collect(const FourierGrid& grid) const {
  std::vector<Complex> f(indices_.size());
  for_each_mate([&](std::size_t i, const gemmi::Miller& mate, Complex factor) {
    f[i] += product(factor, grid.coefficient(mate));
  });
  return f;
}

void SymmetricWaves::scatter(std::span<const Complex> f, FourierGrid& grid) const {
  for_each_mate([&](std::size_t i, const gemmi::Miller& mate, Complex factor) {
    grid.add_wave(mate, product(f[i], std::conj(factor)));
  });
}

}  // namespace harker
