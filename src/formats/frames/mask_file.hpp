#pragma once

#include <filesystem>
#include <vector>

#include "crystal/experiment.hpp"
#include "crystal/frames.hpp"
#include "formats/frames/hdf5.hpp"

namespace harker {

/// The pixels that a user's mask rules out. It is XDS's UNTRUSTED_ keywords, a mask of DIALS's, or an array
/// of the frames' size (HDF5, CBF or NumPy) that is not zero at them.
std::vector<PixelMask::Run> read_mask_file(const std::filesystem::path& path, PixelPair size_px);

/// The pixels of a dataset that have any of `bits` set; none if it is not of the frames' size.
std::vector<PixelMask::Run> read_mask_dataset(const hdf5::Handle& dataset, PixelPair size_px,
                                              std::uint32_t bits, const std::filesystem::path& file);

}  // namespace harker
