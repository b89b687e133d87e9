#include "pipeline/frames.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/units.hpp"
#include "pipeline/sweep_input.hpp"
#include "reduce/index/basis.hpp"
#include "reduce/index/bootstrap.hpp"
#include "reduce/integrate/integrate.hpp"

namespace harker {
namespace {

FrameSet open_and_record(Run& run) {
  const Record::Stage stage(run.record, "read");
  FrameSet frames = open_sweep(run.options);
  const Sweep& sweep = frames.sweep;
  if (std::ranges::count(sweep.present, true) == 0)
    throw InputError(
        frames.path,
        frames.missing_files.empty()
            ? "it holds no frames; check that the collection wrote any"
            : fmt::format("its frames are in {}, which cannot be opened; put the data files beside it",
                          frames.missing_files.front().string()));
  run.record["sweeps"] = Json::array({sweep_json(sweep)});
  run.record.say("{}: {} frames of {:.4g} deg, {} x {} pixels, {:.5g} A, {:.1f} mm", frames.path.string(),
                 sweep.frame_count(), degrees(sweep.step), sweep.detector.size_px[0],
                 sweep.detector.size_px[1], sweep.wavelength, sweep.detector.distance_mm());
  for (const auto& [quantity, origin] : frames.origins) run.record.detail("  {}: {}", quantity, origin);
  if (sweep.step == 0)
    throw ScienceFailure(
        "These are stills: the crystal does not turn during a frame. Harker needs a rotation sweep.");
  return frames;
}

void record_missing(Run& run, const FrameSet& frames, const std::vector<int>& unreadable) {
  std::vector<std::string> causes;
  if (const std::vector<int> missing = missing_frames(frames.sweep, run.options); !missing.empty())
    causes.push_back(fmt::format("Frames {} are missing.", format_frame_numbers(missing)));
  if (!frames.missing_files.empty())
    causes.push_back(fmt::format("{} linked files cannot be opened, the first being {}.",
                                 frames.missing_files.size(),
                                 frames.missing_files.front().filename().string()));
  if (!unreadable.empty())
    causes.push_back(fmt::format("Frames {} are damaged or cut short.", format_frame_numbers(unreadable)));
  if (!causes.empty())
    run.record.add(
        {"frames_missing", fmt::format("{} The rest were used; check that the sweep was copied whole.",
                                       fmt::join(causes, " "))});
}

/// Records the refined geometry, and says where the header was wrong.
void record_geometry(Run& run, const Sweep& header, const Sweep& refined) {
  constexpr double notable_shift_px = 4;
  run.record["sweeps"][0].update(sweep_json(refined));
  const Vector2 beam = refined.detector.beam_px();
  if (const double shift = (beam - header.detector.beam_px()).norm(); shift > notable_shift_px)
    run.record.add(
        {"beam_centre_moved",
         fmt::format("The beam centre is at {:.1f},{:.1f}, which is {:.0f} pixels from where it was said "
                     "to be. The refined one was used; tell the beamline.",
                     beam.x(), beam.y(), shift)});
  if (const double agreement = refined.axis.dot(header.axis); agreement < 0.5)
    run.record.add({agreement < -0.5 ? "axis_reversed" : "axis_turned",
                    fmt::format("The spots index only with the rotation axis {} the header's. That one was "
                                "used; tell the beamline.",
                                agreement < -0.5 ? "opposite to" : "at right angles to")});
}

void record_cell(Run& run, const gemmi::UnitCell& cell) {
  run.record["crystal"]["cell"] = {cell.a, cell.b, cell.c, cell.alpha, cell.beta, cell.gamma};
  run.record["crystal"]["space_group"] = "P 1";
}

void record_lattices(Run& run, const Bootstrap& found) {
  const Indexing& main = found.lattices.front();
  const gemmi::UnitCell cell = cell_of(main.lattice.reciprocal_basis);
  record_cell(run, cell);
  run.record["crystal"]["indexed_fraction"] = main.indexed_fraction();
  const int first = main.lattice.sweep.first_number;
  run.record.say(
      "Indexed {:.0f}% of {} spots on frames {}-{}: reduced cell {:.2f} {:.2f} {:.2f} {:.2f} {:.2f} {:.2f}",
      100 * main.indexed_fraction(), found.spot_count, first + found.frames.begin,
      first + found.frames.end - 1, cell.a, cell.b, cell.c, cell.alpha, cell.beta, cell.gamma);
  run.record.detail("  typical error {:.2f}, {:.2f} pixels and {:.2f} frames", main.typical_error.x(),
                    main.typical_error.y(), main.typical_error.z());
  for (const Indexing& extra : std::span(found.lattices).subspan(1))
    run.record.add(
        {"extra_lattice",
         fmt::format(
             "Another lattice explains {:.0f}% of the spots. Only the main one was integrated; "
             "another part of the crystal may be single.",
             100.0 * static_cast<double>(extra.indexed.size()) / static_cast<double>(found.spot_count))});
}

/// Also adds the hot pixels and shadows to the reader's mask.
Indexing find_main_lattice(Run& run, FrameReader& reader, const Sweep& sweep) {
  const Record::Stage stage(run.record, "index");
  Bootstrap found = bootstrap(reader, sweep);
  if (found.lattices.empty())
    throw ScienceFailure(fmt::format(
        "No lattice explains the {} spots that were found. If the frames show a diffraction pattern, check "
        "the geometry with `harker show`, and correct it with --beam, --distance or --wavelength.",
        found.spot_count));
  record_lattices(run, found);
  const std::size_t masked_before = reader.mask.pixel_count();
  reader.mask.add(found.hot_pixels);
  reader.mask.add(found.shadows);
  run.record.detail("  {} hot pixels and {} in shadow are masked", found.hot_pixels.size(),
                    reader.mask.pixel_count() - masked_before - found.hot_pixels.size());
  return std::move(found.lattices.front());
}

void record_blocks(Run& run, const Integration& integration) {
  run.record.detail(
      "\n       frames  measured  strong  rounds   error: fast  slow   deg   sigma: fast  slow  mosaicity");
  for (const BlockSummary& block : integration.blocks) {
    const Sweep& sweep = block.lattice.sweep;
    run.record.detail("{:6}-{:<6} {:9} {:7} {:7} {:13.2f} {:5.2f} {:5.3f} {:13.2f} {:5.2f} {:10.3f}",
                      sweep.first_number + block.frames.begin, sweep.first_number + block.frames.end - 1,
                      block.observations, block.references, block.rounds, block.typical_error.x(),
                      block.typical_error.y(), degrees(block.typical_error.z() * sweep.step),
                      block.typical_sigma.x(), block.typical_sigma.y(), degrees(block.mosaicity));
  }
  run.record.detail("");
}

}  // namespace

void index_frames(Run& run) {
  const FrameSet frames = open_and_record(run);
  FrameReader reader{frames.source.get(), frames.sweep.detector.size_px, frames.mask};
  record_missing(run, frames, {});
  record_geometry(run, frames.sweep, find_main_lattice(run, reader, frames.sweep).lattice.sweep);
}

UnmergedData integrate_frames(Run& run) {
  const FrameSet frames = open_and_record(run);
  FrameReader reader{frames.source.get(), frames.sweep.detector.size_px, frames.mask};
  const Indexing indexing = find_main_lattice(run, reader, frames.sweep);

  const Record::Stage stage(run.record, "integrate");
  // A little beyond a given limit, since the cell that will apply it is not known yet.
  const double d_min = std::max(Diffractometer(indexing.lattice.sweep).corner_resolution(),
                                0.995 * run.options.resolution.value_or(0));
  Integration integration = integrate(reader, indexing, d_min, stage.progress());
  record_blocks(run, integration);
  record_missing(run, frames, integration.unreadable_frames);
  record_geometry(run, frames.sweep, integration.blocks[integration.blocks.size() / 2].lattice.sweep);
  record_cell(run, integration.data.cell);
  run.record["sweeps"][0]["integrated"] = integration.data.observations.size();
  if (integration.data.observations.empty())
    throw ScienceFailure("No reflection was recorded whole enough to be measured; the sweep is too short.");
  run.record.say("Integrated {} reflections to {:.2f} A", integration.data.observations.size(), d_min);
  return std::move(integration.data);
}

}  // namespace harker
