#pragma once

#include <span>
#include <vector>

namespace gemmi {
struct const_CRA;
}

namespace harker {

/// For each site, the same atom in the next chain of like sequence, or -1. Three or more copies form a ring.
/// Alternative conformers have no partner.
std::vector<int> ncs_partners(std::span<const gemmi::const_CRA> sites);

}  // namespace harker
