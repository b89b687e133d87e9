#include "pipeline/refinement.hpp"

namespace harker {
void refine_in_place(Run&, Dataset&, const gemmi::Structure&) { throw std::logic_error("not written yet"); }
}  // namespace harker
