#pragma once

#include <array>
#include <span>
#include <vector>

#include "reduce/scale/crystal_view.hpp"
#include "reduce/scale/surfaces.hpp"
#include "statistics/normal_equations.hpp"

namespace harker {

/// Parameters, or their second differences, that are believed to scatter about zero by one width.
struct RestraintGroup {
  std::vector<std::vector<Term>> sums;
  double usual_sigma = 0;
  double sigma = 0;
  bool adapts = true;  ///< whether the data decide `sigma`
};

/// The factor g by which an observation exceeds its true intensity. Its logarithm is linear in the
/// parameters:
///
///   log g = scale(rotation) - decay(rotation) s2 / 2 + absorption(ray in the crystal) + response(x, y)
///
/// Scale and decay are quadratic splines along each sweep, absorption is a sum of spherical harmonics for
/// each sweep (Blessing 1995, Acta Cryst. A51, 33), and the detector's response is one polynomial.
class ScaleModel {
 public:
  /// Three neighbouring parameters of a spline and their weights.
  struct Knots {
    int first = 0;
    std::array<float, 3> weights{};
  };

  /// The derivatives of log g for some observations.
  struct Design {
    struct Splines {
      Knots scale, decay;
      int sweep = 0;
    };
    Bulk<Splines> splines;
    PointValues absorption, response;
  };

  explicit ScaleModel(const UnmergedData& data);

  Eigen::VectorXd values;
  std::vector<RestraintGroup> restraints;

  [[nodiscard]] int size() const { return static_cast<int>(values.size()); }
  [[nodiscard]] Design design(std::span<const Observation> observations) const;
  [[nodiscard]] Eigen::ArrayXf scales(const Design& design) const;
  /// Writes one observation's derivatives into a row of zeros, one element for each parameter.
  void fill_row(const Design& design, int observation, float* row) const;

  /// The scale and the B factor (A^2) in the middle of a batch.
  [[nodiscard]] double scale_of(int batch) const;
  [[nodiscard]] double decay_of(int batch) const;
  /// Adds one B factor to all frames, which the agreement of equivalents cannot see.
  void shift_decay(double b);

 private:
  struct Spline {
    int first = 0;
    int intervals = 1;
    [[nodiscard]] Knots at(float progress) const;
  };
  struct Sweep {
    Spline scale, decay;
    int absorption = 0;  ///< its first parameter
  };
  struct Frame {
    int sweep = 0;
    float progress = 0;  ///< of its middle through the sweep, 0 to 1
    float middle_deg = 0;
    float per_deg = 0;  ///< one over its width
    float share = 1;    ///< of its sweep
    std::optional<CrystalView> view;
  };

  void add_sweep(const UnmergedData& data, const std::vector<int>& batches, double total_deg);
  Spline add_spline(int intervals, double roughness, double size);
  int add_orders(int orders, int (*count_to)(int), double usual_sigma);
  int add_parameters(int count);
  [[nodiscard]] double value_at(const Knots& knots) const;

  std::vector<Sweep> sweeps_;
  std::vector<Frame> frames_;
  Eigen::Matrix3f reciprocal_metric_;
  int absorption_order_ = 0;
  int response_degree_ = 0;
  int response_ = 0;
  Eigen::Array2f detector_middle_{0, 0}, detector_zoom_{1, 1};
};

}  // namespace harker
