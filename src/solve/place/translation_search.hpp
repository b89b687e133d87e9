#pragma once

#include <span>
#include <vector>

#include "solve/place/rotation_search.hpp"

namespace harker::place {

/// The gain of a copy at every position, to first order in its structure factors and their squares, as one
/// Fourier series (Crowther and Blow 1967, Acta Cryst. 23, 544; McCoy et al. 2005, Acta Cryst. D61, 458).
struct TranslationFunction : TranslationTerms {
  /// Without a known part the function repeats within the cell, and the grid covers one period only.
  TranslationFunction(const Question& question, const Symmetry& symmetry);

  Matrix3 to_position;  ///< from grid steps to Cartesian coordinates

  /// Roughly, in nanoseconds of one core, for one orientation.
  [[nodiscard]] double cost() const;
};

/// Evaluates a translation function on the CPU, from lists that are made once.
class TranslationWaves {
 public:
  TranslationWaves(const TranslationTerms& function, Points reflections);

  /// Fills a grid of the function's size with its values, less their mean.
  void evaluate(const OrientedBody& body, FourierGrid& grid) const;

 private:
  /// A cross term, reflection by reflection.
  struct List {
    int mate = 0;
    int other = 0;
    std::vector<std::array<std::int16_t, 3>> waves;
    Floats re;
    Floats im;
  };

  std::vector<List> lists_;
};

/// A position for one orientation.
struct Position {
  Vector3 centre;
  double gain = 0;  ///< of the known part and the copy together
  double clash = 0;
};

/// For each rotation, the best few peaks of the translation function at which the copy packs beside `placed`,
/// rescored by the likelihood itself.
std::vector<std::vector<Position>> likely_positions(const Question& question, const Symmetry& symmetry,
                                                    std::span<const Copy> placed,
                                                    std::span<const Matrix3> rotations);

}  // namespace harker::place
