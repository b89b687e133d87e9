#pragma once

#include <optional>

#include "solve/restraints/dictionary.hpp"

namespace harker {

/// Whether an entry, which may be null, has the atoms around C1 that the archive gives to an aldopyranose.
bool is_pyranose(const DictionaryEntry* entry);

/// The link from C1 of a pyranose to the atom `bridge` of a second residue, whose entry may be null. Nothing
/// unless that is a hydroxyl oxygen or the nitrogen of asparagine. Either anomer will do.
std::optional<DictionaryEntry> glycosidic_link(const std::string& bridge, const DictionaryEntry* second);

}  // namespace harker
