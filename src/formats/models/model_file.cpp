#include "formats/models/model_file.hpp"

namespace harker {
gemmi::Structure read_model(const std::filesystem::path&) { throw std::logic_error("not written yet"); }
}  // namespace harker
