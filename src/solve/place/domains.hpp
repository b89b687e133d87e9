#pragma once

#include <optional>
#include <vector>

#include "crystal/algebra.hpp"

namespace harker::place {

/// Residues begin .. end - 1.
struct Stretch {
  std::size_t begin = 0;
  std::size_t end = 0;
};

/// The stretch of a chain that has fewest contacts with the rest, for the contacts within the smaller of the
/// two; nothing if the chain is one compact domain. There is one anchor for each residue.
std::optional<Stretch> loosest_stretch(const std::vector<Vector3>& anchors, double contact);

}  // namespace harker::place
