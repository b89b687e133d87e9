#include "pipeline/solve.hpp"

namespace harker {
void place_only(Run&, Dataset&, const std::vector<gemmi::Structure>&) {
  throw std::logic_error("not written yet");
}
void place_and_refine(Run&, Dataset&, const std::vector<gemmi::Structure>&) {
  throw std::logic_error("not written yet");
}
}  // namespace harker
