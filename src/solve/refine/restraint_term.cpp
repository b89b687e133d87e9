#include "solve/refine/restraint_term.hpp"

#include "solve/restraints/geometry.hpp"

namespace harker {
namespace {

/// Of each component of an atom's shape, about a sphere: for bonded atoms, and for waters.
constexpr float sphere_sigma = 0.3F;
constexpr float water_sphere_sigma = 0.15F;
/// Of the difference between two bonded atoms' displacements along their bond, over B.
constexpr float rigid_bond_sigma = 0.1F;

}  // namespace

RestraintTerm::RestraintTerm(const Topology& topology, const Layout& layout)
    : topology_(topology),
      layout_(layout),
      position_rows_(layout.atoms),
      displacement_rows_(layout.displacements()),
      position_factor_(covalent_envelope(topology, layout.atoms)) {}

void RestraintTerm::configure(NearbyPairs pairs, const Weights& weights, double xray_curvature) {
  if (weights.jelly > 0) spring_sigma_ = 1 / std::sqrt(weights.jelly * xray_curvature);
  pairs_ = std::move(pairs);
  weights_ = weights;
}

void RestraintTerm::write_displacement_rows(std::span<const Scatterer> atoms, std::span<const float> values,
                                            Rows<1>::Piece& piece) const {
  const auto write_difference = [&](int a, int b, double weight) {
    piece.add(a, {static_cast<float>(weight)});
    piece.add(b, {static_cast<float>(-weight)});
    piece.end_row(weight * (values[a] - values[b]));
  };
  for (const NearbyPairs::Alike& pair : piece.share(pairs_.alike)) {
    write_difference(pair.a, pair.b, pair.weight / weights_.b_sigma);
    // Shapes are not compared beyond one angle, where a neighbour may be a turned symmetry copy.
    for (int k = 0; layout_.has_shapes() && pair.bonded && k < Layout::shape_components; ++k)
      write_difference(layout_.shape(pair.a, k), layout_.shape(pair.b, k),
                       pair.weight / weights_.shape_sigma);
  }
  if (!layout_.has_shapes()) return;
  for (int i = layout_.atoms * piece.number / piece.of; i < layout_.atoms * (piece.number + 1) / piece.of;
       ++i) {
    const float weight = 1 / (i < std::ssize(topology_.atoms) ? sphere_sigma : water_sphere_sigma);
    for (int k = 0; k < Layout::shape_components; ++k) {
      piece.add(layout_.shape(i, k), {weight});
      piece.end_row(weight * values[layout_.shape(i, k)]);
    }
  }
  // Hirshfeld (1976, Acta Cryst. A32, 239), to first order in the shape.
  for (const Restraint& bond : piece.share(topology_.bonds)) {
    const gemmi::Vec3f r = in_float(atoms[bond.atoms[1]].position - atoms[bond.atoms[0]].position);
    const Shape along = components_of({r.x * r.x, r.y * r.y, r.z * r.z, r.x * r.y, r.x * r.z, r.y * r.z}) /
                        (r.length_sq() + 1e-6F);
    float residual = 0;
    for (const auto& [atom, weight] :
         {std::pair{bond.atoms[0], 1 / rigid_bond_sigma}, {bond.atoms[1], -1 / rigid_bond_sigma}}) {
      piece.add(atom, {weight});
      residual += weight * values[atom];
      for (int k = 0; k < Layout::shape_components; ++k) {
        piece.add(layout_.shape(atom, k), {weight * along[k]});
        residual += weight * along[k] * values[layout_.shape(atom, k)];
      }
    }
    piece.end_row(residual);
  }
}

double RestraintTerm::linearise(std::span<const Scatterer> atoms) {
  position_rows_.fill([&](Rows<3>::Piece& piece) {
    write_covalent_rows(topology_, atoms, piece);
    if (weights_.planes) write_plane_rows(topology_, atoms, piece);
    write_contact_rows(topology_, pairs_, atoms, piece);
    write_ncs_rows(pairs_, weights_.ncs_sigma, atoms, piece);
    if (weights_.jelly > 0) write_spring_rows(pairs_, spring_sigma_, atoms, piece);
  });
  std::vector<float> values(layout_.displacements());
  for (int i = 0; i < layout_.atoms; ++i) {
    values[i] = std::log(atoms[i].b);
    if (layout_.has_shapes()) Shape::Map(&values[layout_.shape(i, 0)]) = shape_of(atoms[i]);
  }
  displacement_rows_.fill([&](Rows<1>::Piece& piece) { write_displacement_rows(atoms, values, piece); });
  return position_rows_.energy() + displacement_rows_.energy();
}

void RestraintTerm::add_gradient(Eigen::VectorXf& sum) const {
  position_rows_.add_gradient(sum.head(layout_.positions()));
  displacement_rows_.add_gradient(sum.tail(layout_.displacements()));
}

void RestraintTerm::add_product(const Eigen::VectorXf& p, Eigen::VectorXf& sum) const {
  position_rows_.add_product(p.head(layout_.positions()), sum.head(layout_.positions()));
  displacement_rows_.add_product(p.tail(layout_.displacements()), sum.tail(layout_.displacements()));
}

void RestraintTerm::factorise(const Eigen::VectorXf& diagonal) {
  position_factor_.factorise(position_rows_, diagonal.head(layout_.positions()));
  other_diagonal_ = diagonal.tail(layout_.grouped + layout_.displacements());
  for (const Rows<1>::Piece& piece : displacement_rows_.pieces())
    for (const Rows<1>::Entry& entry : piece.entries)
      other_diagonal_[layout_.grouped + entry.site] += entry.slope[0] * entry.slope[0];
}

Eigen::VectorXf RestraintTerm::precondition(Eigen::VectorXf residual) const {
  position_factor_.solve_in_place(residual.head(layout_.positions()));
  residual.tail(other_diagonal_.size()).array() /= other_diagonal_.array();
  return residual;
}

}  // namespace harker
