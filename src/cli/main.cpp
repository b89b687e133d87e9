#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <gemmi/symmetry.hpp>

#include "base/errors.hpp"
#include "pipeline/commands.hpp"

int main(int argc, char** argv) {
  using namespace harker;
  CLI::App app;
  Options options;
  std::vector<std::string> models;
  std::string command, group;
  std::optional<int> copies;
  app.add_option("command", command);
  app.add_option("inputs", options.inputs);
  app.add_option("--model", models)->allow_extra_args(false);
  app.add_option("--copies", copies);
  app.add_option("-o", options.output);
  app.add_option("--threads", options.threads);
  app.add_option("--resolution", options.resolution);
  app.add_option("--space-group", group);
  app.add_option("--columns", options.columns)->delimiter(',')->allow_extra_args(false);
  app.add_flag("--quiet", options.quiet);
  app.add_flag("!--no-waters", options.waters);
  CLI11_PARSE(app, argc, argv);
  for (const std::string& model : models) options.models.push_back({model, copies});
  if (!group.empty()) options.space_group = gemmi::find_spacegroup_by_name(group);
  try {
    return execute(command == "refine"  ? Command::Refine
                   : command == "place" ? Command::Place
                                        : Command::Run,
                   options);
  } catch (const InputError& error) {
    fmt::println(stderr, "{}", error.what());
    return 2;
  }
}
