#pragma once

#include <gemmi/model.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/progress.hpp"
#include "compute/device.hpp"
#include "crystal/merged.hpp"

namespace harker {

/// What else is known about the crystal, and where to compute.
struct PlacementOptions {
  const gemmi::Structure* fixed =
      nullptr;                           ///< a part in place, in the only candidate group; it is kept whole
  std::vector<std::string> sequences;    ///< of the crystal's proteins, in one-letter code
  bool fixed_part_holds_models = false;  ///< so that further copies are possible, but none is owed
  bool may_reindex = true;               ///< to match an isomorphous model
  Device* device = nullptr;              ///< null for the CPU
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
  double r = NAN;  ///< of this piece and those before it, without bulk solvent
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

/// For a further molecule that a search may have missed.
enum class Room { None, Possible, Likely };

/// Of Standing::unexplained_share. Sugars and loops that a model lacks seldom come to this.
inline constexpr double much_unexplained = 0.3;

struct Standing {
  double log_odds = INFINITY;  ///< against chance, by the search; finite only where it is not beyond doubt
  bool is_proven = false;      ///< by the search, so that it needs no test against the free set
  Room room = Room::None;
  bool lacks_copies = false;     ///< a model is absent, or has fewer copies than were asked for
  double unexplained_share = 0;  ///< the volume of ordered density beside the model, over the model's
};

/// One way to fill the crystal.
struct Candidate {
  gemmi::Structure model;  ///< without a cell; empty if nothing packed
  Setting setting;
  bool is_on_input_origin = false;  ///< it was moved to lie where an isomorphous model's file has it
  double llg = 0;
  double z = 0;  ///< the highest of the pieces
  double solvent_fraction = 0;
  int copies = 0;           ///< molecules
  std::size_t trimmed = 0;  ///< residues left out because they clash
  std::vector<PlacedPiece> pieces;
  std::vector<std::size_t> absent_models;  ///< of which neither they nor an alternative were placed
  Standing standing;
};

/// The best candidate, and how it was found.
struct Placement : Candidate {
  Verdict verdict = Verdict::Failed;
  std::string doubt;              ///< why it is not solved
  std::vector<Candidate> rivals;  ///< which only a refinement can tell from the best
  double d_min = 0;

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

/// `more` was placed beside a fixed part that stood for `first`.
Candidate joined(const Candidate& first, Candidate more);

/// Whether a model holds a polymer to search with.
bool can_be_placed(const gemmi::Structure& model);

}  // namespace harker
