#pragma once

#include <gemmi/model.hpp>

#include "pipeline/dataset.hpp"

namespace harker {

/// `harker refine`: brings the data to the model's setting, refines, and writes the model and maps.
void refine_in_place(Run& run, Dataset& data, const gemmi::Structure& model);

}  // namespace harker
