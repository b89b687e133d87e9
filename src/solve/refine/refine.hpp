#pragma once

#include <gemmi/model.hpp>
#include <optional>

#include "base/finding.hpp"
#include "base/progress.hpp"
#include "solve/maps/unmodelled.hpp"
#include "solve/restraints/dictionary.hpp"
#include "solve/restraints/quality.hpp"
#include "solve/scattering/model_fit.hpp"

namespace harker {

struct RefineOptions {
  bool waters = true;  ///< add and remove them
  Dictionary dictionary;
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
  std::string nearest_residue;
};

struct Refinement {
  gemmi::Structure model;  ///< its header carries these statistics
  MergedData data;         ///< what was refined against, with the indices of the maps
  RFactors r_start;
  RFactors r;
  GeometryQuality geometry;
  int waters = 0;
  double mean_b = 0;
  bool anisotropic = false;       ///< whether each atom's anisotropy was refined
  bool riding_hydrogens = false;  ///< whether hydrogens that the model does not list were counted
  std::optional<gemmi::Op> twin_law;
  ModelScale scale;
  std::vector<ShellFit> shells;
  std::vector<CycleSummary> cycles;
  std::vector<NamedBlob> blobs;  ///< strongest first
  MapCoefficients maps;
  std::vector<Complex> anomalous;  ///< empty without Friedel pairs
  double anomalous_z = NAN;        ///< of that map at the atoms heavier than silicon
  Findings findings;
};

/// Refines the first model of `model`, which must already lie in the data's cell, by maximum likelihood under
/// restraints. Free reflections serve only to estimate sigma-A. Throws ScienceFailure if the data are too
/// few.
Refinement refine(gemmi::Structure model, const MergedData& data, RefineOptions options,
                  const Progress& progress = ignore_progress);

}  // namespace harker
