#pragma once

#include <Eigen/Core>
#include <optional>
#include <vector>

#include "crystal/merged.hpp"
#include "solve/place/kernels.hpp"
#include "solve/place/symmetry.hpp"

namespace harker::place {

using Floats = Eigen::ArrayXf;

/// Consecutive reflections, in whole blocks.
struct Range {
  std::size_t begin = 0;
  std::size_t count = 0;

  [[nodiscard]] auto of(const Floats& values) const { return values.segment(begin, count); }
};

/// The working reflections, normalised and sorted from low to high resolution, so that a resolution limit is
/// a count. The last block is filled with reflections that carry no information.
struct Reflections {
  Floats h;
  Floats k;
  Floats l;
  Floats s2;       ///< 1 / d^2
  Floats e;        ///< see Observed
  Floats d_obs;    ///< see Observed
  Floats freedom;  ///< see Observed
  Floats scale;    ///< normalises a sum of unit transforms over the symmetry mates
  Floats solvent;  ///< what sigma-A loses because models lack the bulk solvent
  Floats unit;     ///< turns E into an amplitude
  Floats
      modulation;  ///< what the pseudo-translation multiplies the expected intensity by; `e` still holds it
  std::optional<Vector3> pseudo_translation;  ///< fractional

  [[nodiscard]] std::size_t size() const { return h.size(); }
  [[nodiscard]] Range all() const { return {0, size()}; }
  [[nodiscard]] double d_min(Range range) const { return 1 / std::sqrt(s2[range.begin + range.count - 1]); }
  [[nodiscard]] Points points(Range r) const { return {&h[r.begin], &k[r.begin], &l[r.begin], r.count}; }
  [[nodiscard]] Observed observed(Range r) const {
    return {&e[r.begin], &d_obs[r.begin], &freedom[r.begin], r.count};
  }
  void keep(Range range);
};

/// Normalises up to about `max_count` reflections, to no more than `d_min`, with their anisotropy. Left out
/// are the free set, Wilson outliers and whatever one of `groups` forbids. Empty if too few remain to
/// normalise.
Reflections normalised_reflections(const MergedData& data, const std::vector<Symmetry>& groups, double d_min,
                                   std::size_t max_count);

}  // namespace harker::place
