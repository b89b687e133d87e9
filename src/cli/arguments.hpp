#pragma once

#include <CLI/App.hpp>

#include "pipeline/options.hpp"

namespace harker {

// Options are declared once, in groups, so that each is spelled the same on every command that has it.

void add_output_options(CLI::App& command, Options& options);
void add_header_options(CLI::App& command, Options& options);
void add_frames_options(CLI::App& command, Options& options);
void add_data_options(CLI::App& command, Options& options);
/// Adds --model, which the other two need.
CLI::Option* add_model_option(CLI::App& command, Options& options, const std::string& description);
void add_placement_options(CLI::App& command, Options& options);
void add_refinement_options(CLI::App& command, Options& options);

/// Accepts a number from `least` to `most`.
CLI::Validator between(double least, double most);

}  // namespace harker
