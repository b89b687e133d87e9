#include "formats/reflections/reflection_file.hpp"

#include <fmt/format.h>

#include <gemmi/mtz.hpp>

#include "base/errors.hpp"
#include "formats/file_bytes.hpp"
#include "formats/reflections/merged_columns.hpp"
#include "formats/reflections/sf_mmcif.hpp"
#include "formats/reflections/unmerged_mtz.hpp"
#include "formats/reflections/xds.hpp"

namespace harker {
namespace {

namespace fs = std::filesystem;

enum class Format { Unknown, Mtz, Mmcif, Xds };

constexpr std::size_t sniffed_bytes = 1 << 16;  // deposited files open with a few pages of remarks

Format format_of(std::string_view bytes) {
  if (bytes.starts_with("MTZ ")) return Format::Mtz;
  if (bytes.starts_with("!FORMAT=XDS_ASCII") || bytes.starts_with("!OUTPUT_FILE=INTEGRATE.HKL"))
    return Format::Xds;
  for (const std::string_view tag : {"_refln.index_h", "_diffrn_refln.index_h"})
    if (bytes.find(tag) != std::string_view::npos) return Format::Mmcif;
  return Format::Unknown;
}

gemmi::Mtz parse_mtz(const std::string& bytes) {
  gemmi::Mtz mtz;
  gemmi::MemoryStream stream(bytes.data(), bytes.size());
  mtz.read_stream(stream, true);
  // Names and numbers are ambiguous (I2 and C2 are both number 5), so the operators decide.
  if (!mtz.symops.empty())
    if (const auto* group = gemmi::find_spacegroup_by_ops(gemmi::split_centering_vectors(mtz.symops)))
      mtz.spacegroup = group;
  return mtz;
}

void check_table(const fs::path& path, const gemmi::Mtz& table) {
  constexpr float max_index = 2000;    // a 1000 A axis at 0.5 A
  constexpr double min_spacing = 0.2;  // A; beyond any measurement
  if (table.columns.size() < 4 || table.nreflections == 0)
    throw InputError(path, "it holds no reflections; check that it was written or copied whole");
  if (table.spacegroup == nullptr)
    throw InputError(path, "it names no known space group; repair its header with the program that wrote it");
  const gemmi::UnitCell& cell = table.cell;
  if (!cell.is_crystal() || !(cell.volume > 0) || !(std::min({cell.a, cell.b, cell.c}) > 0))
    throw InputError(path, "it gives no valid unit cell; repair its header with the program that wrote it");
  for (std::size_t at = 0; at < table.data.size(); at += table.columns.size()) {
    const float h = table.data[at], k = table.data[at + 1], l = table.data[at + 2];
    if (!(cell.calculate_1_d2_double(h, k, l) < 1 / (min_spacing * min_spacing)) ||
        std::max({std::abs(h), std::abs(k), std::abs(l)}) > max_index)
      throw InputError(
          path, fmt::format("reflection {} {} {} cannot belong to its cell, so it is damaged; write it again",
                            h, k, l));
  }
}

}  // namespace

bool is_reflection_file(const fs::path& path) {
  return !fs::is_directory(path) && format_of(read_file_start(path, sniffed_bytes)) != Format::Unknown;
}

ReflectionFile read_reflections(const fs::path& path, std::span<const std::string> columns) {
  const std::string bytes = read_file(path);
  const Format format = format_of(bytes);
  if (format == Format::Unknown)
    throw InputError(path,
                     "it is not a file of reflections; give an MTZ, XDS or structure-factor mmCIF file");
  try {
    gemmi::Mtz table = format == Format::Mtz   ? parse_mtz(bytes)
                       : format == Format::Xds ? parse_xds(path, bytes)
                                               : parse_sf_mmcif(path, bytes);
    check_table(path, table);
    if (table.count_type('B') > 0) return take_unmerged_columns(path, table, columns);
    return choose_merged_columns(path, table, columns);
  } catch (const InputError&) {
    throw;
  } catch (const std::exception& error) {
    throw InputError(path,
                     fmt::format("it is damaged or cut short ({}); write or copy it again", error.what()));
  }
}

}  // namespace harker
