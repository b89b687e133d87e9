#pragma once

#include "solve/place/extend.hpp"

namespace harker::place {

/// The likeliest placement, in each of `groups` that has one, of two parallel copies of `body` that lie the
/// problem's pseudo-translation apart. They are sought as one, by a likelihood that expects the translation's
/// fringes (Read, Adams and McCoy 2013, Acta Cryst. D69, 176), so that explaining those gains nothing.
Extensions first_pairs(const Problem& problem, std::size_t body, const Effort& effort,
                       const std::vector<std::size_t>& groups);

}  // namespace harker::place
