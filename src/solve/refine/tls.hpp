#pragma once

#include <gemmi/model.hpp>

#include "solve/refine/atom_groups.hpp"

namespace harker {

// A group that moves as a rigid body gives an atom the tensor T + A L A' + A S + S' A', where A takes the
// cross product with its offset (Schomaker & Trueblood 1968, Acta Cryst. B24, 63). Only the traceless part is
// taken from that, since each atom's B is free anyway.

/// Cuts the polymer chains into runs of whole residues with about `size` atoms. `sites` are the model's
/// `free_sites`. The modes of a group are uncorrelated, and a unit of each changes the shapes by about 1.
/// What all groups and their images in `cell` would have in common is frozen: that is the scale's to
/// describe.
std::vector<AtomGroup> tls_groups(std::span<const gemmi::const_CRA> sites, std::span<const Scatterer> atoms,
                                  std::span<const ModelFit::Curvature> curvatures,
                                  const gemmi::UnitCell& cell, double size);

/// The T, L and S that the anisotropy of a group's atoms follows, in the units of a model file. T is as large
/// as leaves every atom a B of its own, but never negative along an axis.
gemmi::TlsGroup tls_record(const AtomGroup& group, std::span<const gemmi::const_CRA> sites,
                           std::span<const Scatterer> atoms);

}  // namespace harker
