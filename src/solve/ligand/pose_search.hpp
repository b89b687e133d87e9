#pragma once

#include "solve/ligand/relax.hpp"
#include "solve/ligand/torsion_tree.hpp"

namespace harker {

/// Distinct poses of a conformer with its joints turned at will, best first. The anchor is tried everywhere,
/// and the best partial poses are then extended joint by joint, as in Terwilliger et al. (2006, Acta Cryst.
/// D62, 915).
std::vector<Pose> search_poses(const Molecule& molecule, const Points& conformer, const TorsionTree& tree,
                               const SiteField& field);

}  // namespace harker
