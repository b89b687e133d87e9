#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "crystal/algebra.hpp"
#include "solve/scattering/scatterer.hpp"

namespace harker::place {

// Mean volumes for each residue, A^3; side chains that a model lacks are still there in the crystal.
inline constexpr double amino_acid_volume = 135;
inline constexpr double nucleotide_volume = 290;

// Shares of a crystal that are not solvent (Kantardjieff and Rupp 2003, Protein Sci. 12, 1865).
inline constexpr double usual_occupancy = 0.5;
inline constexpr double most_occupancy = 0.78;

/// A residue of a prepared model.
struct ResidueIndex {
  std::size_t chain = 0;
  std::size_t residue = 0;
};

/// A rigid piece of a search model. Positions are about its centre and along its principal axes.
struct Body {
  enum class Level { Assembly, Molecule, Domain };

  std::string name;
  Level level = Level::Molecule;
  std::size_t model = 0;  ///< which of the given models it comes from
  std::vector<ResidueIndex> residues;
  std::vector<std::size_t> parts;  ///< the bodies that it divides into
  std::optional<std::size_t> parent;
  bool repeats_another = false;  ///< so it needs no search of its own

  Matrix3 axes = Matrix3::Identity();  ///< position in the file = axes * position + centre
  Vector3 centre = Vector3::Zero();
  std::vector<Scatterer> atoms;
  std::vector<Vector3> anchors;      ///< one for each residue
  std::vector<Vector3> trace;        ///< points along the backbone of the folded part, for packing
  Vector3 spread = Vector3::Zero();  ///< mean square of the positions along each axis, A^2
  double volume = 0;                 ///< A^3

  // What is expected before the search; a sequence tells more.
  double crystal_occupancy = usual_occupancy;
  std::optional<double> rmsd;  ///< from the truth, A

  [[nodiscard]] double gyration_radius() const { return std::sqrt(spread.sum()); }
};

/// Sets `axes`, `centre` and `spread`, and moves all positions from the file's frame to the body's.
void move_to_principal_axes(Body& body);

/// Where a body lies in the crystal: Cartesian position = rotation * position + centre.
struct Pose {
  Matrix3 rotation = Matrix3::Identity();
  Vector3 centre = Vector3::Zero();
};

/// The pose of `part` when `whole`, of the same model, has `pose`.
Pose pose_of_part(const Body& whole, const Pose& pose, const Body& part);

}  // namespace harker::place
