#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "base/errors.hpp"
#include "cli/arguments.hpp"
#include "pipeline/commands.hpp"
#include "pipeline/show.hpp"
#include "pipeline/simulation.hpp"

namespace harker {
namespace {

constexpr int bad_input = 2;
constexpr int internal_error = 3;

/// The commands, and what the user has asked of them.
class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "harker " HARKER_VERSION);
    app_.require_subcommand(1);
    add_run();
    add_refine();
    add_place();
    add_index();
    add_show();
    add_simulate();
  }

  int run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : bad_input;
    }
    return status_;
  }

 private:
  CLI::App& add_command(const char* name, const char* description, const char* input, const char* example) {
    CLI::App& command = *app_.add_subcommand(name, description);
    command.add_option("INPUT", options_.inputs, input)->required()->type_name("");
    command.footer(fmt::format("Example: {}", example));
    return command;
  }

  void executes(CLI::App& command, Command job) {
    add_output_options(command, options_);
    command.callback([this, job] { status_ = execute(job, options_); });
  }

  void add_run() {
    CLI::App& command =
        add_command("run", "Frames or reflections to merged data and, with a model, to a refined structure",
                    "A master file, a folder, frames, or a file of reflections",
                    "harker run sweep_master.h5 --model homologue.pdb");
    add_model_option(command, options_, "One component of the crystal, as PDB or mmCIF; may be repeated");
    add_placement_options(command, options_);
    add_refinement_options(command, options_);
    add_data_options(command, options_);
    add_frames_options(command, options_);
    add_header_options(command, options_);
    executes(command, Command::Run);
  }

  void add_refine() {
    CLI::App& command =
        add_command("refine", "Refine a model that is already in place", "A file of reflections",
                    "harker refine out/merged.mtz --model rebuilt.pdb -o out");
    add_model_option(command, options_, "The model, as PDB or mmCIF")->required();
    add_refinement_options(command, options_);
    add_data_options(command, options_);
    executes(command, Command::Refine);
  }

  void add_place() {
    CLI::App& command =
        add_command("place", "Molecular replacement alone", "A file of reflections",
                    "harker place merged.mtz --model enzyme.pdb --copies 2 --model inhibitor.pdb");
    add_model_option(command, options_, "One component of the crystal, as PDB or mmCIF; may be repeated")
        ->required();
    add_placement_options(command, options_);
    add_data_options(command, options_);
    executes(command, Command::Place);
  }

  void add_index() {
    CLI::App& command = add_command("index", "Spots, lattice and geometry alone",
                                    "A master file, a folder, or frames", "harker index lysozyme_0001.cbf");
    add_frames_options(command, options_);
    add_header_options(command, options_);
    executes(command, Command::Index);
  }

  void add_show() {
    CLI::App& command = add_command("show", "What a file says, and where each value came from",
                                    "Frames, reflections or a model", "harker show sweep_master.h5 --json");
    command.add_flag("--json", as_json_, "Print JSON");
    add_header_options(command, options_);
    command.callback([this] { fmt::print("{}", show(options_, as_json_)); });
  }

  void add_simulate() {
    CLI::App& command = *app_.add_subcommand("simulate", "Make a sweep of miniCBF frames from a model");
    command.footer("Example: harker simulate --model 1hpv.pdb -o frames");
    add_model_option(command, options_, "A model with its cell and space group")->required();
    const auto add_number = [&](const char* name, double& value, const char* description, double least,
                                double most) {
      command.add_option(name, value, description)->capture_default_str()->check(between(least, most));
    };
    add_number("--resolution", recipe_.d_min, "At the edge of the detector, in angstroms", 0.8, 8);
    add_number("--wavelength", recipe_.wavelength, "In angstroms", 0.3, 3);
    add_number("--rotation", recipe_.rotation_deg, "Of the whole sweep, in degrees", 0.1, 720);
    add_number("--step", recipe_.step_deg, "Of one frame, in degrees", 0.02, 3);
    command.add_option("--seed", recipe_.seed, "Sets the crystal's orientation and the noise")
        ->capture_default_str();
    add_output_options(command, options_);
    command.callback([this] { write_simulation(options_, recipe_); });
  }

  CLI::App app_{"Harker: from X-ray diffraction frames to a refined structure", "harker"};
  Options options_;
  Recipe recipe_;
  bool as_json_ = false;
  int status_ = 0;
};

}  // namespace
}  // namespace harker

int main(int argc, char** argv) {
  try {
    return harker::CommandLine().run(argc, argv);
  } catch (const harker::InputError& error) {
    std::fprintf(stderr, "harker: %s\n", error.what());
    return harker::bad_input;
  } catch (const std::filesystem::filesystem_error& error) {
    std::fprintf(stderr, "harker: %s: %s; check the path\n", error.path1().c_str(),
                 error.code().message().c_str());
    return harker::bad_input;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "harker: internal error (%s); please report it with the input\n", error.what());
    return harker::internal_error;
  }
}
