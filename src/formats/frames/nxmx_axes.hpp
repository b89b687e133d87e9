#pragma once

#include <filesystem>
#include <vector>

#include "formats/frames/hdf5.hpp"
#include "formats/frames/header.hpp"

namespace harker {

/// A field's values in mm, for a length, or in degrees, for an angle, after its `units`.
/// `default_units` stands in where it has none.
std::vector<double> nexus_values(const hdf5::Handle& field, const std::string& default_units,
                                 const std::filesystem::path& master);

/// Places an NXdetector_module by composing its depends_on chain; nothing if it names no directions.
std::optional<Panel> read_nexus_panel(const hdf5::Handle& module, const std::filesystem::path& master);

/// Sets the header's axis, start and step from the rotation of an NXsample that moves, and returns the number
/// of angles that it lists.
std::size_t read_nexus_scan(const hdf5::Handle& sample, const std::filesystem::path& master, Header& header);

}  // namespace harker
