#include "solve/place/neighbours.hpp"

#include <algorithm>
#include <gemmi/twin.hpp>

#include "base/units.hpp"
#include "statistics/normal_equations.hpp"
#include "statistics/twinning.hpp"

namespace harker::place {
namespace {

/// The shortest vectors of the reciprocal lattice, one of each Friedel pair.
std::vector<gemmi::Miller> shortest_steps(const Amplitudes& data) {
  constexpr std::size_t count =
      60;  // they reach past the speckle of a molecule that fills a twentieth of the cell
  constexpr int reach = 12;
  gemmi::GroupOps lattice = data.group->operations();
  lattice.sym_ops.resize(1);
  std::vector<gemmi::Miller> steps;
  for (int h = 0; h <= reach; ++h)
    for (int k = -reach; k <= reach; ++k)
      for (int l = -reach; l <= reach; ++l)
        if (const gemmi::Miller step{h, k, l};
            step > gemmi::Miller{} && !lattice.is_systematically_absent(step))
          steps.push_back(step);
  std::ranges::stable_sort(steps, {},
                           [&](const gemmi::Miller& step) { return data.cell.calculate_1_d2(step); });
  steps.resize(count);
  return steps;
}

}  // namespace

NeighbourRule::NeighbourRule(const Amplitudes& data)
    : data_(data),
      excess_(data.reflections.size()),
      steps_(shortest_steps(data)),
      twin_laws_(gemmi::find_twin_laws(data.cell, data.group, twin_obliquity_deg, false)) {
  const double d_min = data.d_min();
  reach_ = (Eigen::Array3d(data.cell.a, data.cell.b, data.cell.c) / d_min).cast<int>() + 1;
  working_.assign((2 * reach_ + 1).prod() / 2 + 1, -1);
  const gemmi::GroupOps operations = data.group->operations();
  for (int i = 0; i < excess_.size(); ++i) {
    const Amplitude& reflection = data.reflections[i];
    constexpr float highest = 10;
    excess_[i] = square(reflection.reliability) * (std::min(square(reflection.effective), highest) - 1);
    if (reflection.working())
      for (const gemmi::Op& operation : operations.sym_ops)
        working_[slot_of(operation.apply_to_hkl(reflection.hkl))] = i;
  }

  constexpr int ample = 12000;
  const auto size = static_cast<int>(steps_.size() + twin_laws_.size());
  NormalEquations equations(size);
  std::vector<Term> terms(size);
  for (int i = 0; i < excess_.size(); i += static_cast<int>(excess_.size()) / ample + 1) {
    if (!data.reflections[i].working()) continue;
    const Eigen::VectorXf values = around(i, excess_);
    for (int j = 0; j < size; ++j) terms[j] = {j, values[j]};
    equations.add(terms, excess_[i], 1);
  }
  constexpr double usual_weight = 0.05;
  equations.matrix.diagonal().array() += 1 / square(usual_weight);
  weights_ = equations.solve().cast<float>();
}

float NeighbourRule::expected(std::size_t i, const Eigen::ArrayXf& excess) const {
  return 1 + weights_.dot(around(i, excess));
}

/// Friedel mates share one; -1 beyond the reach.
int NeighbourRule::slot_of(const gemmi::Miller& hkl) const {
  if ((Eigen::Array3i(hkl.data()).abs() > reach_).any()) return -1;
  return std::abs((hkl[0] * (2 * reach_.y() + 1) + hkl[1]) * (2 * reach_.z() + 1) + hkl[2]);
}

Eigen::VectorXf NeighbourRule::around(std::size_t i, const Eigen::ArrayXf& excess) const {
  const auto at = [&](const gemmi::Miller& hkl) {
    const int slot = slot_of(hkl);
    const int other = slot < 0 ? -1 : working_[slot];
    return other < 0 || other == static_cast<int>(i) ? 0 : excess[other];
  };
  const gemmi::Miller& own = data_.reflections[i].hkl;
  Eigen::VectorXf values(steps_.size() + twin_laws_.size());
  auto next = values.begin();
  for (const auto& [h, k, l] : steps_)
    *next++ = at({own[0] + h, own[1] + k, own[2] + l}) + at({own[0] - h, own[1] - k, own[2] - l});
  for (const gemmi::Op& law : twin_laws_) *next++ = at(law.apply_to_hkl(own));
  return values;
}

}  // namespace harker::place
