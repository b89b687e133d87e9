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
  std::ranges::sort(s2);
  Shells shells;
  for (int i = 0; i <= count; ++i) shells.edges_.push_back(s2[(s2.size() - 1) * i / count]);
  return shells;
}

}  // namespace harker
