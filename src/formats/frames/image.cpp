#include "formats/frames/image.hpp"

#include <gemmi/util.hpp>

namespace harker {

ImageParser parser_for(std::string_view start_of_file) {
  const std::string start(start_of_file);
  const auto holds = [&](std::string_view text) { return start.find(text) != std::string::npos; };
  if (gemmi::istarts_with(start, "###cbf") || holds("--CIF-BINARY-FORMAT-SECTION--")) return parse_cbf;
  if (start.starts_with('{') && holds("HEADER_BYTES")) return parse_smv;
  constexpr std::size_t mar_name_at = 1028;
  const bool is_tiff = start.starts_with("II*") || start.starts_with({"MM\0*", 4});
  if (is_tiff && start.size() > mar_name_at && start_of_file.substr(mar_name_at).starts_with("MMX"))
    return parse_marccd;
  return nullptr;
}

}  // namespace harker
