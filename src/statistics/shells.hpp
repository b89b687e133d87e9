#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace harker {

/// A division of reciprocal space by resolution, innermost shell first. Resolution is given as s2 = 1 / d^2.
class Shells {
 public:
  /// Shells of equal volume, which complete data fill equally.
  static Shells of_equal_volume(double s2_min, double s2_max, int count);
  /// Shells that share the given reflections equally; there must be at least one.
  static Shells of_equal_count(std::vector<double> s2, int count);

  [[nodiscard]] int size() const { return static_cast<int>(edges_.size()) - 1; }
  /// What lies outside the range counts to the first or the last shell.
  [[nodiscard]] int index(double s2) const {
    return static_cast<int>(std::lower_bound(edges_.begin() + 1, edges_.end() - 1, s2) - edges_.begin()) - 1;
  }
  [[nodiscard]] double d_max(int shell) const { return 1 / std::sqrt(edges_[shell]); }
  [[nodiscard]] double d_min(int shell) const { return 1 / std::sqrt(edges_[shell + 1]); }
  [[nodiscard]] double middle_s2(int shell) const { return (edges_[shell] + edges_[shell + 1]) / 2; }

 private:
  std::vector<double> edges_;
};

}  // namespace harker
