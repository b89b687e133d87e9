#pragma once

#include <vector>

#include "crystal/merged.hpp"

namespace harker {

/// A reflection, ready to be compared with a model. Its measurement error is folded in after Read & McCoy
/// (2016, Acta Cryst. D72, 375): the true normalised structure factor lies around `reliability` times
/// `effective`, with a variance of 1 - reliability^2.
struct Amplitude {
  gemmi::Miller hkl{};
  float s2 = 0;           ///< 1 / d^2
  float observed = 0;     ///< F
  float unit = 1;         ///< the root of the expected intensity, which turns E into F
  float effective = 0;    ///< E
  float reliability = 0;  ///< 0 if it was not measured
  int twin_mate = -1;     ///< the reflection that a second domain lays on this one, if any
  bool centric = false;
  bool free = false;

  [[nodiscard]] bool is_within(double d_min) const { return s2 * d_min * d_min <= 1; }
  [[nodiscard]] bool measured() const { return reliability > 0; }
  [[nodiscard]] bool working() const { return measured() && !free; }
};

struct Amplitudes {
  gemmi::UnitCell cell;
  const gemmi::SpaceGroup* group = nullptr;
  std::vector<Amplitude> reflections;  ///< none that the group forbids

  [[nodiscard]] std::vector<gemmi::Miller> indices() const;
  [[nodiscard]] double d_min() const;
  /// Call it before pairing twin mates.
  [[nodiscard]] Amplitudes to_resolution(double limit) const;
  /// `law` is twofold. A reflection whose mate is not in the list is taken as untwinned.
  void pair_twin_mates(const gemmi::Op& law);
};

/// In the order of the data.
Amplitudes amplitudes_of(const MergedData& data);

}  // namespace harker
