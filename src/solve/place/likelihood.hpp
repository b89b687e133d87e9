#pragma once

#include <span>

#include "solve/place/problem.hpp"

namespace harker::place {

/// What some copies predict of a range of normalised structure factors; or the derivatives of the gain by
/// that.
struct Prediction {
  Range range;
  Floats re;
  Floats im;
  Floats explained;  ///< sigma-A squared

  explicit Prediction(Range reflections)
      : range(reflections), re(Floats::Zero(range.count)), im(re), explained(re) {}

  Prediction& operator+=(const Prediction& other);
  Prediction& operator-=(const Prediction& other);
  /// The part of this that lies in `part`.
  [[nodiscard]] Prediction within(Range part) const;
};

/// sigma-A falls as exp(-error_exponent rmsd^2 / d^2) (Luzzati 1952, Acta Cryst. 5, 802).
inline constexpr double error_exponent = 2 * std::numbers::pi * std::numbers::pi / 3;

Floats sigma_a(const Reflections& reflections, Range range, const Quality& quality);

/// The quality to assume of a body before it has been placed.
Quality prior_quality(const Body& body, const Symmetry& symmetry, Likeness likeness);

/// The fewest reflections at which one more copy is expected to gain `wanted`, or else nearly all it can
/// (McCoy et al. 2017, PNAS 114, 3637).
Range range_for_gain(const Reflections& reflections, std::span<const Copy> known, const Quality& quality,
                     double wanted);

/// Turns an index into the reciprocal vector, in the body's frame, that a mate contributes to it.
inline Matrix3 to_body_frame(const Symmetry& symmetry, const Mate& mate, const Matrix3& rotation) {
  return (mate.rotation * symmetry.fractionalise * rotation).transpose();
}

inline Linear to_grid_of(const MolecularTransform& transform, const Symmetry& symmetry, const Mate& mate,
                         const Matrix3& rotation) {
  return to_linear(transform.to_grid() * to_body_frame(symmetry, mate, rotation));
}

/// Where a mate puts a body's centre, fractional.
inline Shift shift_of(const Symmetry& symmetry, const Mate& mate, const Vector3& centre) {
  return to_shift(mate.rotation * symmetry.fractionalise * centre + mate.shift);
}

/// The transforms of a body's symmetry mates in one orientation, from which any position follows by phases.
class OrientedBody {
 public:
  OrientedBody(const Problem& problem, const Symmetry& symmetry, std::size_t body, const Matrix3& rotation,
               Range range);

  /// One column for each mate.
  Eigen::ArrayXXf re;
  Eigen::ArrayXXf im;

  /// The mean over the mates of the squared transform.
  [[nodiscard]] Floats mean_square() const { return (re.square() + im.square()).rowwise().mean(); }
  [[nodiscard]] Prediction at(const Symmetry& symmetry, const Vector3& centre, const Floats& sigma) const;

 private:
  const Reflections& reflections_;
  Range range_;
};

Prediction predict(const Problem& problem, const Symmetry& symmetry, std::span<const Copy> copies,
                   Range range);

/// The log-likelihood gain over Wilson's distribution.
double gain_of(const Reflections& reflections, const Prediction& prediction);
double gain_of(const Reflections& reflections, const Prediction& prediction, Prediction& slopes);

/// The gain, beside a known part, of each trial of `each` consecutive copies.
std::vector<double> trial_gains(const Problem& problem, const Symmetry& symmetry, const Prediction& known,
                                std::span<const Copy> copies, std::size_t each);

/// The crystallographic R of a prediction, which lacks bulk solvent.
double r_factor_of(const Reflections& reflections, const Prediction& prediction);

/// The gain that the best of all wrong placements of a body reaches on data that follow Wilson's
/// distribution. The exponential of a gain then averages 1, so this is the logarithm of the number of
/// distinct placements.
double chance_gain(const Problem& problem, const Symmetry& symmetry, std::size_t body,
                   bool beside_known_part);

/// Measures the z and the gain of copies that move as one, beside the other copies and on their reflections.
Evidence weigh(const Problem& problem, const Symmetry& symmetry, std::span<const Copy> copies,
               const Prediction& others);

}  // namespace harker::place
