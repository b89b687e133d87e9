#pragma once

#include <string_view>

namespace harker {

/// Target geometry of the built-in links and monomers, without hydrogens. The values are those of the CCP4
/// monomer library (Vagin et al. 2004, Acta Cryst. D60, 2184; Long et al. 2017, Acta Cryst. D73, 112).
///
/// An entry starts a line with =NAME. Keywords then introduce lists; in a link, + marks the second residue.
///
///     atoms     NAME or NAME/hydrogens
///     bonds     A-B length sigma
///     angles    A-B-C degrees sigma
///     torsions  A-B-C-D degrees sigma period
///     centres   CENTRE-A-B-C volume hands      (2 if the mirror image is as good)
///     planes    A-B-C-D...
extern const std::string_view monomer_table;

}  // namespace harker
