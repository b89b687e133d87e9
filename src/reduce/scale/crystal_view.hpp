#pragma once

#include <optional>
#include <vector>

#include "crystal/unmerged.hpp"

namespace harker {

/// A frame in axes that turn with the crystal: reflection h leaves along the unit vector beam + basis * h.
struct CrystalView {
  Eigen::Matrix3f basis;
  Eigen::Vector3f beam;
};

/// One for each batch. Where a sweep has no orientation, it is recovered from the angles at which the
/// reflections were recorded; without those either, there is none.
std::vector<std::optional<CrystalView>> crystal_views(const UnmergedData& data);

}  // namespace harker
