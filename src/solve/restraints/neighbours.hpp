#pragma once

#include <gemmi/symmetry.hpp>
#include <span>
#include <vector>

#include "solve/scattering/scatterer.hpp"

namespace harker {

/// A symmetry operation with its lattice translation, in the orthogonal frame.
struct Image {
  int rotation = 0;  ///< index into NeighbourGrid::rotations; 0 is the identity
  gemmi::Vec3f shift;

  [[nodiscard]] bool is_identity() const { return rotation == 0 && shift.length_sq() == 0; }
};

struct Neighbour {
  int atom = 0;
  Image image;
  gemmi::Position position;  ///< of the image
  float distance = 0;
};

/// Finds the atoms near any point of a crystal.
class NeighbourGrid {
 public:
  NeighbourGrid(std::span<const Scatterer> atoms, const gemmi::UnitCell& cell, const gemmi::SpaceGroup& group,
                double radius);

  /// The atoms from `first_atom` on, and their images, within the radius.
  [[nodiscard]] std::vector<Neighbour> near(const gemmi::Position& point, int first_atom = 0) const;
  [[nodiscard]] const std::vector<gemmi::Mat33>& rotations() const { return rotations_; }

 private:
  struct Entry {
    gemmi::Vec3f position;  ///< inside the cell
    int atom;
    int rotation;
  };

  gemmi::UnitCell cell_;
  double radius_;
  std::array<int, 3> bins_{};
  std::array<int, 3> reach_{};
  std::vector<gemmi::Position> positions_;
  std::vector<gemmi::Mat33> rotations_;
  std::vector<std::size_t> starts_;  ///< of each bin's entries, and then their end
  std::vector<Entry> entries_;
};

inline gemmi::Vec3f in_float(const gemmi::Vec3& v) {
  return {static_cast<float>(v.x), static_cast<float>(v.y), static_cast<float>(v.z)};
}

inline gemmi::Position in_double(const gemmi::Vec3f& v) { return {v.x, v.y, v.z}; }

}  // namespace harker
