#pragma once

#include <gemmi/model.hpp>
#include <span>
#include <vector>

namespace harker {

/// For each site, the same atom in the next chain of like sequence, or -1. Three or more copies form a ring.
/// Alternative conformers have no partner.
std::vector<int> ncs_partners(std::span<const gemmi::const_CRA> sites);

}  // namespace harker
