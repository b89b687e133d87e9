#include "solve/scattering/scatterer.hpp"

#include <gemmi/model.hpp>

namespace harker {

Scatterer scatterer_of(const gemmi::Atom& atom) {
  Scatterer result{atom.pos, atom.element.elem, atom.occ, atom.b_iso};
  if (atom.aniso.nonzero()) {
    result.b = static_cast<float>(atom.b_eq());
    result.b_anisotropy = atom.aniso.scaled(static_cast<float>(gemmi::u_to_b())).added_kI(-result.b);
  }
  return result;
}

std::vector<Scatterer> scatterers_of(const gemmi::Model& model) {
  std::vector<Scatterer> result;
  for (const gemmi::const_CRA site : model.all()) result.push_back(scatterer_of(*site.atom));
  return result;
}

}  // namespace harker
