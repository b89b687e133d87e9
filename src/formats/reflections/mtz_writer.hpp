#pragma once

#include <filesystem>
#include <functional>
#include <gemmi/mtz.hpp>
#include <span>

namespace harker {

/// A table with the columns H, K and L and one data set for each wavelength, ready for more columns.
gemmi::Mtz empty_mtz(const gemmi::UnitCell& cell, const gemmi::SpaceGroup* group,
                     std::span<const double> wavelengths);

/// Fills in the rows of one piece of a table, each with a value for every column.
using RowFiller = std::function<void(std::size_t piece, float* rows)>;

/// Writes a table that is never held whole, its pieces in parallel. `header` has everything but rows.
/// `first_rows` has the first row of each piece, and then the number of all. Throws if any byte did not reach
/// the file.
void write_mtz(const std::filesystem::path& path, gemmi::Mtz header, std::span<const std::size_t> first_rows,
               const RowFiller& fill);

}  // namespace harker
