#include "solve/place/domains.hpp"

#include <algorithm>

namespace harker::place {

std::optional<Stretch> loosest_stretch(const std::vector<Vector3>& anchors, double contact) {
  constexpr std::size_t least_size = 50;  // residues; a smaller piece can hardly be placed alone
  constexpr std::size_t least_tail = 10;
  constexpr double most_between = 0.13;
  const std::size_t count = anchors.size();
  std::vector<std::vector<std::size_t>> neighbours(count);
  int total = 0;
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      if ((anchors[i] - anchors[j]).squaredNorm() > contact * contact) continue;
      neighbours[i].push_back(j);
      neighbours[j].push_back(i);
      ++total;
    }
  }
  std::optional<Stretch> best;
  double best_ratio = most_between;
  for (std::size_t begin = 0; begin < count; begin = std::max(begin + 1, least_tail)) {
    int within = 0;
    int between = 0;
    for (std::size_t end = begin + 1; end + least_tail <= count; ++end) {
      for (const std::size_t other : neighbours[end - 1]) {
        const bool is_inside = other >= begin && other < end;
        within += is_inside;
        between += is_inside ? -1 : 1;
      }
      if (end - begin < least_size || count - (end - begin) < least_size) continue;
      const double ratio = between / std::max<double>(1, std::min(within, total - within - between));
      if (ratio < best_ratio) std::tie(best, best_ratio) = std::pair{Stretch{begin, end}, ratio};
    }
  }
  return best;
}

}  // namespace harker::place
