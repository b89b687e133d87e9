#pragma once

#include <filesystem>
#include <optional>

#include "codecs/encoded_pixels.hpp"
#include "formats/frames/hdf5.hpp"

namespace harker::hdf5 {

/// Our codec for the chunks of a dataset with this creation list; nothing if they must go through the
/// library. Throws InputError for a filter that neither reads.
std::optional<Codec> chunk_codec(const Handle& layout, const std::filesystem::path& file);

/// Lets the library read chunks of any shape in bitshuffle and LZ4, without plugins.
void register_filters();

}  // namespace harker::hdf5
