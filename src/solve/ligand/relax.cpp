#include "solve/ligand/relax.hpp"

#include "base/hash.hpp"
#include "base/units.hpp"
#include "compute/parallel.hpp"
#include "solve/ligand/site_field.hpp"
#include "solve/restraints/geometry.hpp"
#include "statistics/normal_equations.hpp"

namespace harker {
namespace {

constexpr int grown_conformers = 10;
constexpr std::size_t most_conformers = 3;
/// A conformer with this much more energy than the best has a ring or a centre the wrong way round.
constexpr float strain_tolerance = 15;

/// The energy at one set of coordinates, with its derivatives.
struct Linearised {
  Pose pose;
  Rows<3>::Piece rows;
  Points pull;  ///< of the field
};

struct Energy {
  const Molecule& molecule;
  const SiteField* field = nullptr;
  bool planes = true;

  [[nodiscard]] Linearised at(const Points& points) const {
    Linearised here{{points}, {}, Points::Zero(3, points.cols())};
    std::vector<Scatterer> atoms;
    for (const auto& x : points.colwise()) atoms.push_back({.position = {x[0], x[1], x[2]}});
    write_covalent_rows(molecule.topology, atoms, here.rows);
    if (planes) write_plane_rows(molecule.topology, atoms, here.rows);
    for (int a = 0; a < molecule.size(); ++a) {
      for (int b = 0; b < a; ++b) {
        const Eigen::Vector3f r = points.col(a) - points.col(b);
        if (!molecule.repel(a, b) || r.norm() >= Molecule::least_distance) continue;
        const Eigen::Vector3f slope = r.normalized() / repulsion_sigma;
        here.rows.add(a, {slope[0], slope[1], slope[2]});
        here.rows.add(b, {-slope[0], -slope[1], -slope[2]});
        here.rows.end_row((r.norm() - Molecule::least_distance) / repulsion_sigma);
      }
      if (field == nullptr) continue;
      const SiteField::Sample sample = field->at(points.col(a));
      here.pose.energy -= field_worth * molecule.weights[a] * sample.value;
      here.pull.col(a) = field_worth * molecule.weights[a] * sample.slope;
    }
    here.pose.energy += static_cast<float>(here.rows.energy);
    return here;
  }
};

Points damped_step(const Linearised& here, double damping) {
  const auto size = static_cast<int>(here.pull.size());
  NormalEquations equations(size);
  std::vector<Term> terms;
  for (std::size_t row = 0, next = 0; row < here.rows.ends.size(); ++row) {
    for (terms.clear(); next < here.rows.ends[row]; ++next)
      for (int k = 0; k < 3; ++k)
        terms.push_back({3 * here.rows.entries[next].site + k, here.rows.entries[next].slope[k]});
    std::ranges::sort(terms, {}, &Term::parameter);
    equations.add(terms, -here.rows.residuals[row], 1);
  }
  equations.matrix.diagonal().array() += damping;
  equations.vector += here.pull.reshaped().cast<double>();
  return equations.solve().cast<float>().reshaped(3, size / 3);
}

/// By the method of Levenberg and Marquardt.
Pose minimise(const Energy& energy, const Points& start) {
  constexpr int most_steps = 40;
  constexpr float least_gain = 0.02F;
  constexpr double least_damping = 5;
  constexpr double most_damping = 1e5;
  Linearised here = energy.at(start);
  double damping = 10 * least_damping;
  for (int step = 0; step < most_steps && damping < most_damping; ++step) {
    Linearised there = energy.at(here.pose.points + damped_step(here, damping));
    const float gain = here.pose.energy - there.pose.energy;
    damping = gain > 0 ? std::max(least_damping, damping / 2) : 5 * damping;
    if (gain > 0) here = std::move(there);
    if (gain > 0 && gain < least_gain) break;
  }
  return here.pose;
}

Points scatter(int count, std::uint64_t seed) {
  Points points(3, count);
  for (int i = 0; i < points.size(); ++i)
    points(i) = static_cast<float>(hashed_fraction((seed << 32) + i) - 0.5);
  return points;
}

/// An untangled layout, in which distances grow with the number of bonds between: stochastic descent on the
/// stress (Zheng, Pawar & Goodman 2019, IEEE Trans. Vis. Comput. Graph. 25, 2738).
Points lay_out(const Molecule& molecule, std::uint64_t seed) {
  constexpr int passes = 30;
  constexpr float last_rate = 0.5F;
  const auto first_rate = static_cast<float>(square(std::max(1, molecule.bonds_apart.maxCoeff())));
  Points points = 5 * scatter(molecule.size(), seed);
  for (int pass = 0; pass < passes; ++pass) {
    const float rate = first_rate * std::pow(last_rate / first_rate, static_cast<float>(pass) / (passes - 1));
    for (int a = 0; a < molecule.size(); ++a) {
      for (int b = 0; b < a; ++b) {
        const auto bonds = static_cast<float>(molecule.bonds_apart(a, b));
        const float zigzag = 0.4F + 1.05F * bonds;
        const Eigen::Vector3f r = points.col(a) - points.col(b);
        const Eigen::Vector3f move = std::min(1.0F, rate / square(bonds)) / 2 * (zigzag * r.normalized() - r);
        points.col(a) += move;
        points.col(b) -= move;
      }
    }
  }
  return points;
}

}  // namespace

Pose relax(const Molecule& molecule, const Points& start, const SiteField& field) {
  return minimise({molecule, &field}, start);
}

std::vector<Pose> conformers_of(const Molecule& molecule) {
  std::vector<Pose> conformers(grown_conformers);
  parallel_for(conformers.size(), [&](std::size_t i) {
    const bool given = i == 0 && molecule.given.size() > 0;
    // The noise lets a flat drawing buckle. A flat group that starts inside out must leave its plane.
    const Points start = (given ? molecule.given : lay_out(molecule, i)) +
                         (given ? 0.1F : 0.8F) * scatter(molecule.size(), grown_conformers + i);
    conformers[i] = minimise({molecule}, minimise({.molecule = molecule, .planes = false}, start).points);
  });
  const float limit = std::ranges::min(conformers, {}, &Pose::energy).energy + strain_tolerance;
  std::erase_if(conformers, [&](const Pose& pose) { return pose.energy > limit; });
  // The first stays, since the dictionary's own has the ring pucker that its maker thought best.
  std::ranges::stable_sort(conformers.begin() + 1, conformers.end(), {}, &Pose::energy);
  conformers.resize(std::min(conformers.size(), most_conformers));
  return conformers;
}

}  // namespace harker
