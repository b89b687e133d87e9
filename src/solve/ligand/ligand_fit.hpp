#pragma once

#include <gemmi/chemcomp.hpp>

#include "solve/maps/unmodelled.hpp"

namespace harker {

struct LigandFit {
  /// Density that is not the ligand's seldom gives more.
  static constexpr double convincing_correlation = 0.7;

  gemmi::Residue residue;  ///< without hydrogens
  int blob = 0;            ///< the one that it lies in, counted from 0
  double correlation = 0;  ///< of its own density with the difference map, which has never seen it

  [[nodiscard]] bool convincing() const { return correlation >= convincing_correlation; }
};

/// What a model lacks.
struct Omission {
  const Amplitudes& data;
  std::span<const Scatterer> atoms;  ///< of the model
  const DensityMap& difference;
  std::span<const Blob> blobs;  ///< strongest first
};

/// Fits each monomer into each of the strongest blobs. Returns the best fit of each, and any others that are
/// convincing and lie apart from it, best first; nothing if there is no blob.
std::vector<LigandFit> fit_ligands(std::span<const gemmi::ChemComp> monomers, const Omission& omission);

}  // namespace harker
