#pragma once

#include <string>

#include "pipeline/options.hpp"

namespace harker {

/// `harker show`: what frames, reflections or a model say, as text or as JSON.
std::string show(const Options& options, bool as_json);

}  // namespace harker
