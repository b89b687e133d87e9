#pragma once

#include <gemmi/model.hpp>
#include <span>

namespace harker {

/// The atoms of the first model in the order of FreeAtoms: those of the topology, and then the waters.
std::vector<gemmi::const_CRA> free_sites(const gemmi::Structure& model);

/// Like "SER A/45".
std::string residue_name(const gemmi::const_CRA& site);
/// Like "OG of SER A/45", or "OG.B of SER A/45" in conformer B.
std::string atom_name(const gemmi::const_CRA& site);

/// The names of the first few residues that these atoms belong to.
std::vector<std::string> residues_of(std::span<const int> atoms, std::span<const gemmi::const_CRA> sites);

/// The first site of each residue, and then the end of the last.
std::vector<int> residue_starts(std::span<const gemmi::const_CRA> sites);

}  // namespace harker
