#pragma once

#include <vector>

#include "crystal/frames.hpp"
#include "reduce/index/index.hpp"

namespace harker {

/// What the leading frames of a sweep tell.
struct Bootstrap {
  FrameSpan frames;
  std::size_t spot_count = 0;
  std::vector<Indexing> lattices;  ///< empty if none was found in the whole sweep
  std::vector<PixelMask::Run> hot_pixels;
  std::vector<PixelMask::Run> shadows;
};

/// Finds spots and indexes them on a leading run of frames, which doubles until the lattice is sure.
Bootstrap bootstrap(const FrameReader& reader, const Sweep& sweep);

}  // namespace harker
