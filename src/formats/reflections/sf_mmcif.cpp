#include "formats/reflections/sf_mmcif.hpp"

#include <algorithm>
#include <gemmi/read_cif.hpp>
#include <gemmi/refln.hpp>

#include "base/errors.hpp"

namespace harker {
namespace {

struct KnownTag {
  const char* name;
  char type;  ///< as in MTZ
};

constexpr auto known_tags = std::to_array<KnownTag>({
    {"index_h", 'H'},
    {"index_k", 'H'},
    {"index_l", 'H'},
    {"status", 'I'},
    {"pdbx_r_free_flag", 'I'},
    {"intensity_meas", 'J'},
    {"intensity_sigma", 'Q'},
    {"F_squared_meas", 'J'},
    {"F_squared_sigma", 'Q'},
    {"pdbx_I_plus", 'K'},
    {"pdbx_I_plus_sigma", 'M'},
    {"pdbx_I_minus", 'K'},
    {"pdbx_I_minus_sigma", 'M'},
    {"F_meas_au", 'F'},
    {"F_meas_sigma_au", 'Q'},
    {"F_meas", 'F'},
    {"F_meas_sigma", 'Q'},
    {"pdbx_F_plus", 'G'},
    {"pdbx_F_plus_sigma", 'L'},
    {"pdbx_F_minus", 'G'},
    {"pdbx_F_minus_sigma", 'L'},
});

float as_value(const std::string& text) {
  if (text == "f") return 0;
  if (text == "o") return 1;
  return static_cast<float>(gemmi::cif::as_number(text));
}

}  // namespace

gemmi::Mtz parse_sf_mmcif(const std::filesystem::path& path, const std::string& text) {
  gemmi::cif::Document document = gemmi::read_cif_from_memory(text.data(), text.size(), "mmCIF", 0);
  const std::vector<gemmi::ReflnBlock> blocks = gemmi::as_refln_blocks(std::move(document.blocks));
  const auto block = std::ranges::find_if(blocks, &gemmi::ReflnBlock::is_merged);
  if (block == blocks.end())
    throw InputError(path,
                     "it has no block of merged reflections; convert unmerged ones with `gemmi cif2mtz`");

  gemmi::Mtz table;
  table.cell = block->cell;
  table.spacegroup = block->spacegroup;
  table.add_dataset(block->block.name).wavelength = block->wavelength > 0 ? block->wavelength : 0;
  const gemmi::cif::Loop& loop = *block->refln_loop;
  std::vector<int> positions;
  for (const KnownTag& tag : known_tags) {
    const int position = loop.find_tag(std::string("_refln.") + tag.name);
    if (position < 0 && tag.type == 'H') throw std::runtime_error(std::string("no ") + tag.name);
    if (position < 0) continue;
    table.add_column(tag.name, tag.type, -1, -1, false);
    positions.push_back(position);
  }
  table.nreflections = static_cast<int>(loop.length());
  table.data.reserve(loop.length() * positions.size());
  for (std::size_t row = 0; row < loop.length(); ++row)
    for (const int position : positions) table.data.push_back(as_value(loop.val(row, position)));
  return table;
}

}  // namespace harker
