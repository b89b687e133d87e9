#pragma once

#include <gemmi/model.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/progress.hpp"
#include "crystal/merged.hpp"

namespace harker {

/// What else is known about the crystal.
struct PlacementOptions {
  const gemmi::Structure* fixed =
      nullptr;                         ///< a part in place, in the only candidate group; it is kept whole
  std::vector<std::string> sequences;  ///< of the crystal's proteins, in one-letter code
};

struct ModelToPlace {
  const gemmi::Structure* structure = nullptr;
  std::optional<int> copies;
};

/// A rigid piece of a model and its evidence, with the other pieces in place.
struct PlacedPiece {
  std::size_t model = 0;
  std::string source;  ///< its chains or residues in the model
  std::string chains;  ///< its chains in the result
  double rotation_z = NAN;
  double z = 0;
  double gain = 0;
  double fraction = 0;  ///< of the scattering that it explains, estimated
  double rmsd = 0;      ///< estimated, A
  double clash = 0;
};

/// One search for one more piece.
struct SearchStep {
  std::size_t known = 0;  ///< pieces already placed
  double d_min = 0;
  std::size_t orientations = 0;
  PlacedPiece piece;                         ///< the best that it found
  const gemmi::SpaceGroup* group = nullptr;  ///< null if nothing packed
  double llg = 0;
  bool accepted = false;
};

enum class Verdict { Solved, Uncertain, Failed };

struct Placement {
  Verdict verdict = Verdict::Failed;
  std::string doubt;             ///< why it is not solved
  bool r_free_can_judge = true;  ///< not so between space groups, or where a fixed part alone would pass
  bool lacks_copies = false;     ///< what was placed is sure, but more should be there
  gemmi::Structure model;        ///< without a cell; empty if nothing packed
  const gemmi::SpaceGroup* group = nullptr;
  double d_min = 0;
  double llg = 0;
  double z = 0;  ///< the highest of the pieces
  double solvent_fraction = 0;
  int copies = 0;           ///< molecules
  std::size_t trimmed = 0;  ///< residues left out because they clash
  std::vector<PlacedPiece> pieces;
  std::vector<std::size_t> absent_models;  ///< of which neither they nor an alternative were placed

  std::vector<std::vector<std::string>> notes;  ///< for each model, how it was prepared
  std::vector<double> group_llg;  ///< for each candidate; NaN if nothing there was worth refining
  std::vector<SearchStep> steps;
};

/// Molecular replacement in each of `candidates`, which share the point group of `data`. Each model is one
/// component of the crystal, except that models of matching sequence are alternatives. Every model must pass
/// can_be_placed. Free reflections are not used.
Placement place_models(const MergedData& data, const std::vector<const gemmi::SpaceGroup*>& candidates,
                       const std::vector<ModelToPlace>& models, const PlacementOptions& options = {},
                       const Progress& progress = ignore_progress);

/// Whether a model holds a polymer to search with.
bool can_be_placed(const gemmi::Structure& model);

}  // namespace harker
