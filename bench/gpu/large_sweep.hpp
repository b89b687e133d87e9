#pragma once

#include <filesystem>

namespace harker {

/// Writes one turn of a crystal with a 250 A axis, on a detector as large as an EIGER 16M, as one HDF5 file
/// of 16-bit bitshuffle-LZ4 frames. Every frame has its own spots; their backgrounds repeat, to save time.
void write_large_sweep(const std::filesystem::path& path, int frame_count);

}  // namespace harker
