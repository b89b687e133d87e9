#pragma once

#include <gemmi/model.hpp>

#include "base/finding.hpp"
#include "base/progress.hpp"
#include "solve/maps/coefficients.hpp"
#include "solve/restraints/dictionary.hpp"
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
  RFactors r;
  double rmsz_bond = NAN;
  double rmsz_angle = NAN;
};

struct Refinement {
  gemmi::Structure model;
  RFactors r_start;
  RFactors r;
  double rmsz_bond = NAN;
  double rmsz_angle = NAN;
  double rms_bond = NAN;  ///< A
  double rms_angle_deg = NAN;
  int waters = 0;
  double mean_b = 0;
  bool anisotropic = false;  ///< whether each atom's anisotropy was refined
  ModelScale scale;
  std::vector<ShellFit> shells;
  std::vector<CycleSummary> cycles;
  MergedData data;  ///< what was refined against, with the indices of the maps
  MapCoefficients maps;
  std::vector<Complex> anomalous;  ///< empty without Friedel pairs
  Findings findings;
};

/// Refines the first model of `model`, which must already lie in the data's cell, by maximum likelihood under
/// restraints. Free reflections serve only to estimate sigma-A. Throws ScienceFailure if the data are too
/// few.
Refinement refine(gemmi::Structure model, const MergedData& data, RefineOptions options,
                  const Progress& progress = ignore_progress);

}  // namespace harker
