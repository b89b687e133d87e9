#include "formats/models/sequence_file.hpp"

#include <gemmi/pirfasta.hpp>

#include "base/errors.hpp"
#include "formats/file_bytes.hpp"

namespace harker {

std::vector<std::string> read_sequences(const std::filesystem::path& path) {
  const std::string text = read_file(path);
  std::vector<std::string> sequences;
  try {
    for (gemmi::FastaSeq& entry : gemmi::read_pir_or_fasta(text)) {
      std::erase(entry.seq, '-');
      if (!entry.seq.empty()) sequences.push_back(std::move(entry.seq));
    }
  } catch (const std::runtime_error& error) {
    throw InputError(path,
                     std::string("it cannot be read as FASTA (") + error.what() + "); repair or replace it");
  }
  if (sequences.empty())
    throw InputError(path, "it holds no sequence; put one after each line that starts with >");
  return sequences;
}

}  // namespace harker
