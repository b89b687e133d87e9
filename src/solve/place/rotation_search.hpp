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
};

/// The first-order term of rotation_gain (Storoni, McCoy and Read 2004, Acta Cryst. D60, 432) on one
/// asymmetric unit of rotation space, or a little more.
RotationMap fast_rotation_function(const Question& question);

struct Orientation {
  Matrix3 rotation;
  double z = 0;  ///< in the fast rotation function
  double gain = 0;
};

/// The `count` likeliest orientations, best first. A long list covers the flanks of the peaks as well, since
/// the top of a weak peak is often too far from the truth for the translation function.
std::vector<Orientation> likely_orientations(const Question& question, std::size_t count);

}  // namespace harker::place
