#pragma once

#include <vector>

#include "solve/place/harmonics.hpp"
#include "solve/place/likelihood.hpp"

namespace harker::place {

/// One more copy of a body, to be placed beside a known part on that part's reflections.
struct Question {
  Question(const Problem& whole, std::size_t sought, const Quality& assumed, Prediction known_part);

  const Problem& problem;
  std::size_t body;
  Quality quality;
  Prediction known;
  Prediction slopes;  ///< of the gain of `known`
  Floats sigma;       ///< the copy's sigma-A
  double known_gain;

  /// A copy in each orientation, at the origin.
  [[nodiscard]] std::vector<Copy> copies_in(std::span<const Matrix3> rotations) const;
};

/// The gain for each orientation when the position is not known: the body's mates then add only variance.
std::vector<double> rotation_gains(const Question& question, std::span<const Matrix3> rotations);

/// The first-order term of rotation_gains (Storoni, McCoy and Read 2004, Acta Cryst. D60, 432) on one
/// asymmetric unit of rotation space, or a little more.
RotationMap fast_rotation_function(const Question& question);

struct Orientation {
  Matrix3 rotation;
  double z = 0;     ///< in the fast rotation function
  double gain = 0;  ///< what it was ranked by
};

/// The `count` likeliest orientations, best first. A long list covers the flanks of the peaks as well, since
/// the top of a weak peak is often too far from the truth for the translation function.
std::vector<Orientation> likely_orientations(const Question& question, std::size_t count);

}  // namespace harker::place
