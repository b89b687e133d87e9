#include "statistics/shells.hpp"

namespace harker {

Shells Shells::of_equal_volume(double s2_min, double s2_max, int count) {
  const double inner = std::pow(s2_min, 1.5), outer = std::pow(s2_max, 1.5);
  Shells shells;
  for (int i = 0; i <= count; ++i)
    shells.edges_.push_back(std::pow(std::lerp(inner, outer, static_cast<double>(i) / count), 2. / 3));
  return shells;
}

Shells Shells::of_equal_count(std::vector<double> s2, int count) {
  Shells shells;
  auto settled = s2.begin();
  for (int i = 0; i <= count; ++i) {
    const auto edge = s2.begin() + (std::ssize(s2) - 1) * i / count;
    std::nth_element(settled, edge, s2.end());
    shells.edges_.push_back(*edge);
    settled = edge;
  }
  return shells;
}

}  // namespace harker
