#include "formats/frames/nxmx.hpp"

#include <fmt/format.h>

#include <gemmi/util.hpp>

#include "base/errors.hpp"
#include "formats/frames/mask_file.hpp"
#include "formats/frames/nxmx_axes.hpp"
#include "formats/frames/nxmx_frames.hpp"

namespace harker {
namespace {

namespace fs = std::filesystem;
using hdf5::Handle;

std::vector<Handle> groups_of_class(const Handle& parent, std::string_view nx_class) {
  std::vector<Handle> groups;
  for (const std::string& name : hdf5::children(parent)) {
    Handle child = hdf5::open(parent, name);
    if (hdf5::text(hdf5::attribute(child, "NX_class")) == nx_class) groups.push_back(std::move(child));
  }
  return groups;
}

/// The group of this class with the usual name, else the first of this class, else whatever has the usual
/// name.
Handle find_group(const Handle& parent, std::string_view nx_class, const std::string& usual_name) {
  Handle usual = hdf5::open(parent, usual_name);
  if (hdf5::text(hdf5::attribute(usual, "NX_class")) == nx_class) return usual;
  std::vector<Handle> groups = groups_of_class(parent, nx_class);
  return std::move(groups.empty() ? usual : groups.front());
}

struct Master {
  explicit Master(const fs::path& file_path)
      : path(file_path),
        file(hdf5::open_file(file_path)),
        entry(find_group(file, "NXentry", "entry")),
        instrument(find_group(entry, "NXinstrument", "instrument")),
        detector(find_group(instrument, "NXdetector", "detector")),
        sample(find_group(entry, "NXsample", "sample")) {}

  /// The first of these fields of a group that holds a number.
  [[nodiscard]] Stated<double> value(const Handle& group, std::initializer_list<const char*> names,
                                     const std::string& default_units) const {
    for (const char* name : names) {
      const Handle field = hdf5::open(group, name);
      const auto values =
          default_units.empty() ? hdf5::numbers(field) : nexus_values(field, default_units, path);
      if (!values.empty()) return {values.front(), hdf5::path_of(field)};
    }
    return {};
  }

  [[nodiscard]] Stated<Vector2> pair(const char* fast, const char* slow,
                                     const std::string& default_units) const {
    const Stated<double> x = value(detector, {fast}, default_units);
    const Stated<double> y = value(detector, {slow}, default_units);
    if (!x.value || !y.value) return {};
    return {Vector2(*x.value, *y.value), x.origin};
  }

  fs::path path;
  Handle file;
  Handle entry;
  Handle instrument;
  Handle detector;
  Handle sample;
};

Stated<double> read_wavelength(const Master& master) {
  for (const Handle* parent : {&master.instrument, &master.sample}) {
    Stated<double> wavelength =
        master.value(find_group(*parent, "NXbeam", "beam"), {"incident_wavelength"}, "angstrom");
    if (wavelength.value) return {*wavelength.value * 1e7, wavelength.origin};
  }
  return {};
}

/// Two faults are common in files from beamlines: a detector on the source's side of the crystal, and offsets
/// left at zero although beam_center_x and beam_center_y are right.
void repair(Panel& panel, const Header& header, std::string& origin) {
  if (panel.origin.z() < 0 && std::abs(panel.normal().z()) > 0.999) {
    panel.origin.z() *= -1;
    origin += "; moved from the source's side of the crystal";
  }
  if (panel.origin.head<2>().isZero() && header.beam_px.value) {
    panel.origin -= header.beam_px.value->x() * panel.fast + header.beam_px.value->y() * panel.slow;
    origin += "; its zero offset replaced by beam_center_x and beam_center_y";
  }
}

/// data_origin and data_size end in (slow, fast).
PixelPair module_pair(const Handle& module, const char* name) {
  const std::vector<double> values = hdf5::numbers(hdf5::open(module, name));
  if (values.size() < 2) return {};
  const auto bounded = [](double value) {
    return static_cast<int>(std::fmin(std::fmax(value, 0), max_frame_side_px));
  };
  return {bounded(values.back()), bounded(values[values.size() - 2])};
}

void read_panels(const Master& master, const std::vector<Handle>& modules, Header& header) {
  std::vector<Panel> panels;
  for (const Handle& module : modules) {
    std::optional<Panel> panel = read_nexus_panel(module, master.path);
    if (!panel) return;
    // data_size is often transposed, so a single module takes the array's shape.
    panel->first_px = modules.size() == 1 ? PixelPair{} : module_pair(module, "data_origin");
    panel->size_px = modules.size() == 1 ? header.size_px : module_pair(module, "data_size");
    if (panel->first_px[0] + panel->size_px[0] > header.size_px[0] ||
        panel->first_px[1] + panel->size_px[1] > header.size_px[1])
      throw InputError(master.path, hdf5::path_of(module) +
                                        " lies outside the frames; correct its data_origin and data_size");
    panels.push_back(*panel);
  }
  if (panels.empty()) return;
  std::string origin = "the depends_on chain of " + hdf5::path_of(modules.front());
  if (panels.size() == 1) repair(panels.front(), header, origin);
  if (panels.front().origin.dot(panels.front().normal()) > 0) header.panels = {panels, origin};
}

/// Early EIGERs keep the mask elsewhere, and recent ones have one for each threshold.
Handle find_mask(const Master& master) {
  for (const char* name : {"pixel_mask", "detectorSpecific/pixel_mask", "threshold_1_channel/pixel_mask"})
    if (Handle mask = hdf5::open(master.detector, name);
        hdf5::shape(mask).size() >= 2 && hdf5::shape(mask)[0] > 0)
      return mask;
  return {};
}

/// An integrating detector's noise takes pixels a little below zero, and leaving those out would raise the
/// background. Its files say so by an underload_value below the -1 and -2 that counting detectors mark with.
void allow_negative_pixels(const Master& master, const std::string& description, NxmxFrames& source,
                           Header& header) {
  constexpr double deepest_noise = 100;
  const bool is_jungfrau = gemmi::to_lower(description).find("jungfrau") != std::string::npos;
  const double least =
      master.value(master.detector, {"underload_value"}, "").value.value_or(is_jungfrau ? -deepest_noise : 0);
  if (!(least < -2) || !source.is_signed()) return;
  header.pedestal = std::floor(std::min(-least, deepest_noise));
  source.lift_pixels(static_cast<int>(*header.pedestal));
  if (header.saturation.value > 0) *header.saturation.value += *header.pedestal;
}

/// Without frames, the mask's shape or the module tells their size.
PixelPair announced_size(const Master& master, const Handle& mask, const std::vector<Handle>& modules) {
  if (const auto shape = hdf5::shape(mask); shape.size() == 2 && shape[0] > 0)
    return checked_frame_size(master.path, static_cast<double>(shape[1]), static_cast<double>(shape[0]));
  const auto fast = master.value(master.detector, {"detectorSpecific/x_pixels_in_detector"}, "").value;
  const auto slow = master.value(master.detector, {"detectorSpecific/y_pixels_in_detector"}, "").value;
  const PixelPair size = modules.empty() ? PixelPair{} : module_pair(modules.front(), "data_size");
  return checked_frame_size(master.path, fast.value_or(size[0]), slow.value_or(size[1]));
}

/// Trims the sweep to the frames that --frames selects, and makes holes of the others within it.
void select_frames(const FrameOptions& options, FrameSet& frames) {
  Sweep& sweep = frames.sweep;
  std::vector<int> selected;
  for (int i = 0; i < sweep.frame_count(); ++i) {
    if (selects(options.frames, i + 1))
      selected.push_back(i);
    else
      sweep.present[i] = false;
  }
  if (options.frames.empty()) return;
  if (selected.empty())
    throw InputError(frames.path, "none of its frames is among --frames; check the numbers");
  sweep.present = {sweep.present.begin() + selected.front(), sweep.present.begin() + selected.back() + 1};
  sweep.start = sweep.angle_at(selected.front());
  sweep.first_number += selected.front();
}

}  // namespace

bool is_nxmx_master(const fs::path& path) {
  const Master master(path);
  return master.detector && master.sample;
}

FrameSet open_nxmx(const fs::path& path, const FrameOptions& options) {
  const Master master(path);
  if (!master.file) throw InputError(path, "this HDF5 file is damaged or cut short; copy it again");
  if (!master.detector)
    throw InputError(path, "this HDF5 file describes no detector; name the sweep's master file");
  auto source = std::make_unique<NxmxFrames>(find_group(master.entry, "NXdata", "data"), path);
  const std::vector<Handle> modules = groups_of_class(master.detector, "NXdetector_module");
  const Handle mask = find_mask(master);
  const std::string description = hdf5::text(hdf5::open(master.detector, "description"));

  Header header{
      .size_px = source->size_px()[0] > 0 ? source->size_px() : announced_size(master, mask, modules),
      .wavelength = read_wavelength(master),
      .pixel_mm = master.pair("x_pixel_size", "y_pixel_size", "m"),
      .beam_px = master.pair("beam_center_x", "beam_center_y", "pixel"),
      .distance_mm = master.value(master.detector, {"distance", "detector_distance"}, "m"),
      .thickness_mm = master.value(master.detector, {"sensor_thickness"}, "m"),
      .sensor_material = hdf5::text(hdf5::open(master.detector, "sensor_material")),
      .saturation = master.value(
          master.detector, {"saturation_value", "detectorSpecific/countrate_correction_count_cutoff"}, "")};
  read_panels(master, modules, header);
  allow_negative_pixels(master, description, *source, header);
  const std::size_t angle_count = read_nexus_scan(master.sample, path, header);

  FrameSet frames{
      .path = path, .format = "NXmx", .detector_name = description, .missing_files = source->missing_files()};
  constexpr std::uint32_t unusable_bits = 0xFFFF;  // the upper bits only describe a pixel
  frames.mask.add(read_mask_dataset(mask, header.size_px, unusable_bits, path));
  apply_header(header, options, frames);
  frames.sweep.present = source->present();
  frames.sweep.present.resize(std::max(frames.sweep.present.size(), angle_count));
  frames.source = std::move(source);
  select_frames(options, frames);
  return frames;
}

}  // namespace harker
