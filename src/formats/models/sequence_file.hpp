#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace harker {

/// The sequences of a FASTA or PIR file, in one-letter code. Throws InputError if it holds none.
std::vector<std::string> read_sequences(const std::filesystem::path& path);

}  // namespace harker
