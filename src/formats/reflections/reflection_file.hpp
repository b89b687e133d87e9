#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "crystal/merged.hpp"
#include "crystal/unmerged.hpp"

namespace harker {

struct ReflectionFile {
  /// Merged reflections each have a mean intensity or a mean amplitude, and keep the file's flags with 0 as
  /// free.
  std::variant<MergedData, UnmergedData> content;
  std::vector<std::string> notes;  ///< what was chosen and what was passed over, as sentences for the user
};

/// True if the first bytes are those of a file of reflections, plain or compressed. False for a folder.
/// Throws InputError if the file is missing, empty or damaged.
bool is_reflection_file(const std::filesystem::path& path);

/// Reads MTZ, structure-factor mmCIF, XDS_ASCII.HKL or INTEGRATE.HKL.
/// `columns` are the labels to use; if empty, the best are chosen.
ReflectionFile read_reflections(const std::filesystem::path& path, std::span<const std::string> columns = {});

}  // namespace harker
