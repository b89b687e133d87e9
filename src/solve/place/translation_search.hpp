#pragma once

#include <span>
#include <vector>

#include "compute/fft.hpp"
#include "solve/place/rotation_search.hpp"

namespace harker::place {

/// The gain of a copy at every position, to first order in its structure factors and their squares, by one
/// FFT (Crowther and Blow 1967, Acta Cryst. 23, 544; McCoy et al. 2005, Acta Cryst. D61, 458).
class TranslationFunction {
 public:
  /// Without a known part the function repeats within the cell, and the grid covers one period only.
  TranslationFunction(const Question& question, const Symmetry& symmetry);

  [[nodiscard]] const GridSize& size() const { return size_; }
  /// The Cartesian position of a point of the grid.
  [[nodiscard]] Vector3 position(const Vector3& point) const { return to_position_ * point; }
  /// Roughly, in nanoseconds, for one orientation.
  [[nodiscard]] double cost() const;

  /// Fills a grid of size() with the function, less its mean.
  void evaluate(const OrientedBody& body, FourierGrid& grid) const;

 private:
  /// The cross term of two mates, or of one mate and the known part, reflection by reflection.
  struct Term {
    int mate;
    int other;  ///< -1 for the known part
    std::vector<std::array<std::int16_t, 3>> waves;
    Floats re;
    Floats im;
  };

  GridSize size_{};
  Matrix3 to_position_;
  std::vector<Term> terms_;
};

/// A position for one orientation.
struct Position {
  Vector3 centre;
  double gain = 0;  ///< of the known part and the copy together
  double clash = 0;
};

/// The best few peaks of the translation function at which the copy packs beside `placed`, rescored by the
/// likelihood itself. `grid` is scratch of the function's size.
std::vector<Position> likely_positions(const Question& question, const Symmetry& symmetry,
                                       std::span<const Copy> placed, const TranslationFunction& function,
                                       const Matrix3& rotation, const OrientedBody& body, FourierGrid& grid);

}  // namespace harker::place
