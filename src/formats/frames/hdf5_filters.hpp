#pragma once

#include <hdf5.h>

#include <optional>
#include <span>

#include "codecs/encoded_pixels.hpp"

namespace harker::hdf5 {

/// Our codec for a filter with these settings, if there is one.
std::optional<Codec> codec_of(H5Z_filter_t filter, std::span<const unsigned> settings);

/// Lets the library read chunks of any shape in bitshuffle and LZ4, without plugins.
void register_filters();

}  // namespace harker::hdf5
