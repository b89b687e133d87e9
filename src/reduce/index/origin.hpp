#pragma once

#include "reduce/index/basis.hpp"
#include "reduce/index/lattice_fit.hpp"

namespace harker {

/// Fits whose beam centres are closer than this have the same origin.
inline constexpr double same_beam_px = 2;
/// An origin has no rival if it has this many times the merit of any other.
inline constexpr double clear_lead = 1.35;

inline double beam_shift_px(const Sweep& a, const Sweep& b) {
  return (a.detector.beam_px() - b.detector.beam_px()).norm();
}

/// The header's axis, then that axis reversed, then both at right angles to it.
std::array<Vector3, 4> possible_axes(const Sweep& header);

/// The header's geometry with the beam centre, and the general direction of the axis, that have been found.
Sweep recentred(Sweep header, const Sweep& found);

/// In a thin wedge, indices that are all off by one fit nearly as well as the right ones, with the detector
/// and the axis tilted a little. A header that points straight at an origin settles it. Otherwise the fit
/// improves towards the right origin, so the search moves to the best one nearby until that stays the same.
/// `spots` are by_resolution, and `basis` was found in the geometry `sweep`.
std::optional<Indexing> fit_best_origin(std::span<const Spot> spots, const Sweep& header, Sweep sweep,
                                        ShiftedBasis basis);

}  // namespace harker
