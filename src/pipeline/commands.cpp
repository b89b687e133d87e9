#include "pipeline/commands.hpp"

#include "base/errors.hpp"
#include "compute/parallel.hpp"
#include "formats/models/model_file.hpp"
#include "pipeline/refinement.hpp"
#include "pipeline/solve.hpp"

namespace harker {
namespace {

void run_stages(Command command, Run& run) {
  // Models are read first, so that a bad one is refused before any long work.
  std::vector<gemmi::Structure> models;
  models.reserve(run.options.models.size());
  for (const ModelOption& model : run.options.models) models.push_back(read_model(model.path));

  Dataset data = load_dataset(run);
  write_dataset(run, data);
  if (models.empty()) return;
  if (command == Command::Refine) {
    refine_in_place(run, data, models.front());
  } else if (command == Command::Place) {
    place_only(run, data, models);
  } else {
    place_and_refine(run, data, models);
  }
}

}  // namespace

int execute(Command command, const Options& options) {
  Console console(options.quiet);
  Record record(console);
  OutputFolder output(options.output);
  Run run{options, record, output};
  std::string failure;
  try {
    with_threads(options.threads, [&] { run_stages(command, run); });
  } catch (const ScienceFailure& error) {
    failure = error.what();
    record.say("{}", failure);
  }
  record.finish(failure);
  output.write_text("report.json", record.json().dump(1));
  output.write_text("harker.log", record.log());
  return failure.empty() ? 0 : 1;
}

}  // namespace harker
