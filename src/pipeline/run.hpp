#pragma once

#include "pipeline/options.hpp"
#include "pipeline/output_folder.hpp"
#include "report/record.hpp"

namespace harker {

/// What every step of the pipeline is handed: the request, the record to speak to, and the place to write.
struct Run {
  const Options& options;
  Record& record;
  OutputFolder& output;
};

}  // namespace harker
