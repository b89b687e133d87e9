#pragma once

#include <filesystem>
#include <gemmi/model.hpp>

namespace harker {

/// Reads PDB or mmCIF, plain or compressed, whatever the file's name. Throws InputError if it holds no atoms.
gemmi::Structure read_model(const std::filesystem::path& path);

}  // namespace harker
