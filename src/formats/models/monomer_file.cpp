#include "formats/models/monomer_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <gemmi/monlib.hpp>
#include <gemmi/read_cif.hpp>

#include "base/errors.hpp"
#include "formats/file_bytes.hpp"

namespace harker {

std::vector<gemmi::ChemComp> read_monomers(const std::filesystem::path& path) {
  const std::string text = read_file(path);
  gemmi::MonLib library;
  try {
    library.read_monomer_doc(gemmi::read_cif_from_memory(text.data(), text.size(), path.filename().c_str()));
  } catch (const std::exception& error) {
    throw InputError(
        path,
        fmt::format("it cannot be read as a restraint dictionary ({}); repair or replace it", error.what()));
  }
  std::vector<gemmi::ChemComp> monomers;
  for (auto& [name, monomer] : library.monomers)
    if (monomer.atoms.size() == 1 || std::ranges::any_of(monomer.rt.bonds, [](const auto& bond) {
          return bond.value > 0 && bond.esd > 0;
        }))
      monomers.push_back(std::move(monomer));
  if (monomers.empty())
    throw InputError(
        path, "it gives no target bond lengths; make a restraint dictionary with a program such as AceDRG");
  return monomers;
}

std::optional<std::filesystem::path> library_file(const std::filesystem::path& library,
                                                  const std::string& residue) {
  if (residue.empty() || !std::ranges::all_of(residue, [](unsigned char c) { return std::isalnum(c) != 0; }))
    return std::nullopt;
  std::filesystem::path path = library / gemmi::MonLib::relative_monomer_path(residue);
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) ? std::optional(std::move(path)) : std::nullopt;
}

}  // namespace harker
