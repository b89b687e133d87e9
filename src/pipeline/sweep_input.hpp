#pragma once

#include "formats/frames/frame_set.hpp"
#include "pipeline/options.hpp"
#include "reduce/index/given_cell.hpp"
#include "report/record.hpp"

namespace harker {

FrameOptions frame_options(const Options& options);

/// --cell, with the centring of --space-group or else with any.
GivenCell given_cell(const Options& options);

/// The keys of `sweeps[]` in report.json, which `show --json` prints too.
Json sweep_json(const Sweep& sweep);

/// Numbers of the frames that were asked for and are not there.
std::vector<int> missing_frames(const Sweep& sweep, const Options& options);

}  // namespace harker
