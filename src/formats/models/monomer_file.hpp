#pragma once

#include <filesystem>
#include <gemmi/chemcomp.hpp>
#include <optional>
#include <vector>

namespace harker {

/// The monomers of a restraint dictionary in CIF, as AceDRG, Grade and eLBOW write them. Throws InputError if
/// it has none with bond lengths.
std::vector<gemmi::ChemComp> read_monomers(const std::filesystem::path& path);

/// The file that a CCP4 monomer library has for a residue, if any.
std::optional<std::filesystem::path> library_file(const std::filesystem::path& library,
                                                  const std::string& residue);

}  // namespace harker
