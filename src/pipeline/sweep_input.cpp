#include "pipeline/sweep_input.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "report/rounding.hpp"

namespace harker {

FrameOptions frame_options(const Options& options) {
  return {options.beam_px, options.distance_mm, options.wavelength, options.frames, options.mask};
}

GivenCell given_cell(const Options& options) {
  if (!options.cell) return {};
  const gemmi::UnitCell cell(*options.cell);
  if (options.space_group != nullptr) return {cell, std::string(1, options.space_group->centring_type())};
  const bool is_hexagonal = std::abs(cell.gamma - 120) < 1;
  return {cell, is_hexagonal ? "PR" : "PABCIF"};
}

Json sweep_json(const Sweep& sweep) {
  const Detector& detector = sweep.detector;
  const auto tidy = [](double value) { return rounded(value, 6); };
  return {
      {"frames", sweep.frame_count()},
      {"first_frame", sweep.first_number},
      {"wavelength", tidy(sweep.wavelength)},
      {"distance_mm", tidy(detector.distance_mm())},
      {"beam_px", {tidy(detector.beam_px().x()), tidy(detector.beam_px().y())}},
      {"size_px", detector.size_px},
      {"pixel_mm", {tidy(detector.panels.front().fast.norm()), tidy(detector.panels.front().slow.norm())}},
      {"start_deg", tidy(degrees(sweep.start))},
      {"step_deg", tidy(degrees(sweep.step))},
      {"axis", {tidy(sweep.axis.x()), tidy(sweep.axis.y()), tidy(sweep.axis.z())}}};
}

std::vector<int> missing_frames(const Sweep& sweep, const Options& options) {
  std::vector<int> numbers;
  for (int i = 0; i < sweep.frame_count(); ++i)
    if (!sweep.present[i] && selects(options.frames, sweep.first_number + i))
      numbers.push_back(sweep.first_number + i);
  return numbers;
}

}  // namespace harker
