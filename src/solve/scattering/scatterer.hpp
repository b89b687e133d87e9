#pragma once

#include <gemmi/elem.hpp>
#include <gemmi/unitcell.hpp>
#include <vector>

namespace gemmi {
struct Atom;
struct Model;
}  // namespace gemmi

namespace harker {

/// A symmetric tensor in the orthogonal frame.
using Tensor = gemmi::SMat33<float>;

/// An atom, as X-rays see it.
struct Scatterer {
  gemmi::Position position;
  gemmi::El element = gemmi::El::C;
  float occupancy = 1;  ///< already divided by the multiplicity of a special position, as in model files
  float b = 0;
  Tensor b_anisotropy{};  ///< traceless, and zero for an isotropic atom: the whole tensor is this plus b

  [[nodiscard]] bool is_anisotropic() const { return !b_anisotropy.all_zero(); }
};

Scatterer scatterer_of(const gemmi::Atom& atom);

/// One for each atom, in the model's order.
std::vector<Scatterer> scatterers_of(const gemmi::Model& model);

}  // namespace harker
