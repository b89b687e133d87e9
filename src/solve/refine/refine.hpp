#pragma once

#include <gemmi/chemcomp.hpp>
#include <gemmi/model.hpp>
#include <optional>

#include "base/finding.hpp"
#include "base/progress.hpp"
#include "solve/ligand/ligand_fit.hpp"
#include "solve/refine/validation.hpp"
#include "solve/restraints/dictionary.hpp"
#include "solve/restraints/quality.hpp"
#include "solve/scattering/model_fit.hpp"

namespace harker {

struct RefineOptions {
  bool waters = true;  ///< add and remove them
  Dictionary dictionary;
  std::vector<gemmi::ChemComp> ligands;  ///< to be fitted into the blobs
  Device* device = nullptr;              ///< null for the CPU
};

/// The state after one cycle.
struct CycleSummary {
  double d_min = 0;
  int atoms = 0;
  double weight = 0;
  RFactors r;
  double rmsz_bond = NAN;
  double rmsz_angle = NAN;
};

struct NamedBlob {
  Blob blob;
  std::vector<std::string> nearest_residues;  ///< nearest first; at least one
};

struct AnomalousPeak {
  Peak peak;  ///< its height is in sigma
  std::string nearest_atom;
  double distance = 0;
};

struct Refinement {
  gemmi::Structure model;  ///< its header carries these statistics
  MergedData data;         ///< what was refined against, with the indices of the maps
  RFactors r_start;
  RFactors r;
  GeometryQuality geometry;
  int waters = 0;
  double mean_b = 0;
  bool anisotropic = false;  ///< whether each atom's anisotropy was refined
  std::vector<gemmi::TlsGroup> tls;
  int occupancy_groups = 0;       ///< sets of conformers whose occupancies were refined
  bool riding_hydrogens = false;  ///< whether hydrogens that the model does not list were counted
  std::optional<gemmi::Op> twin_law;
  ModelScale scale;
  std::vector<ShellFit> shells;
  std::vector<CycleSummary> cycles;
  std::vector<NamedBlob> blobs;    ///< strongest first
  std::vector<LigandFit> ligands;  ///< best first
  MapCoefficients maps;
  std::shared_ptr<const DensityMap> density;   ///< 2mFo - DFc
  std::vector<Complex> anomalous;              ///< empty without Friedel pairs
  double anomalous_z = NAN;                    ///< of that map at the atoms heavier than silicon
  std::vector<AnomalousPeak> anomalous_peaks;  ///< highest first
  Validation validation;
  Findings findings;
};

/// Refines the first model of `model`, which must already lie in the data's cell, by maximum likelihood under
/// restraints. Free reflections serve only to estimate sigma-A. Throws ScienceFailure if the data are too
/// few.
Refinement refine(gemmi::Structure model, const MergedData& data, RefineOptions options,
                  const Progress& progress = ignore_progress);

}  // namespace harker
