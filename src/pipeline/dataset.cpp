#include "pipeline/dataset.hpp"

namespace harker {
Dataset merge_observations(Run&, const UnmergedData&) { throw std::logic_error("not written yet"); }
Dataset load_dataset(Run&) { throw std::logic_error("not written yet"); }
void write_dataset(Run&, const Dataset&) { throw std::logic_error("not written yet"); }
void adopt_setting(Run&, Dataset&, const Setting&) { throw std::logic_error("not written yet"); }
}  // namespace harker
