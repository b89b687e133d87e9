#include "solve/ligand/ligand_fit.hpp"

#include "compute/parallel.hpp"
#include "crystal/algebra.hpp"
#include "solve/ligand/pose_search.hpp"
#include "solve/ligand/site_field.hpp"
#include "solve/maps/correlation.hpp"

namespace harker {
namespace {

constexpr std::size_t most_blobs = 5;
/// The searches in each blob, each with its own conformer and anchor, and the poses of each that are relaxed.
constexpr std::size_t searches = 6;
constexpr std::size_t relaxed_poses = 3;
/// A ligand's B over that of the atoms within this distance of it.
constexpr double b_ratio = 1.2;
constexpr double b_reach = 6;
/// Two fits with atoms this close exclude each other.
constexpr double overlap_distance = 2;

Pose best_pose(const Molecule& molecule, std::span<const Pose> conformers, std::span<const TorsionTree> trees,
               const SiteField& field) {
  std::vector<Pose> best(std::min(searches, conformers.size() * trees.size()), {{}, INFINITY});
  parallel_for(best.size(), [&](std::size_t i) {
    const std::size_t anchors = std::min(trees.size(), best.size() / conformers.size());
    const std::vector<Pose> poses =
        search_poses(molecule, conformers[i / anchors % conformers.size()].points, trees[i % anchors], field);
    for (const Pose& pose : std::span(poses).first(std::min(relaxed_poses, poses.size())))
      if (Pose relaxed = relax(molecule, pose.points, field); relaxed.energy < best[i].energy)
        best[i] = std::move(relaxed);
  });
  return std::ranges::min(best, {}, &Pose::energy);
}

void set_b_from_surroundings(gemmi::Residue& residue, const Blob& blob, const Omission& omission) {
  const NeighbourGrid grid(omission.atoms, omission.data.cell, *omission.data.group, b_reach);
  double sum = omission.atoms[blob.nearest_atoms.front()].b;
  int count = 1;
  for (const gemmi::Atom& atom : residue.atoms) {
    for (const Neighbour& near : grid.near(atom.pos)) {
      sum += omission.atoms[near.atom].b;
      ++count;
    }
  }
  for (gemmi::Atom& atom : residue.atoms) atom.b_iso = static_cast<float>(b_ratio * sum / count);
}

double correlation_of(const gemmi::Residue& residue, const Omission& omission) {
  const Amplitudes& data = omission.data;
  std::vector<Scatterer> atoms(residue.atoms.size());
  std::ranges::transform(residue.atoms, atoms.begin(), scatterer_of);
  const std::vector<gemmi::Miller> indices = data.indices();
  std::vector<Complex> f = structure_factors(atoms, data.cell, *data.group, indices);
  for (std::size_t i = 0; i < f.size(); ++i)
    if (!data.reflections[i].working()) f[i] = 0;
  const double correlation = correlation_around(atoms, omission.difference,
                                                synthesise(data.cell, *data.group, indices, f), data.d_min());
  return std::isnan(correlation) ? 0 : correlation;
}

bool overlap(const LigandFit& first, const LigandFit& second, const gemmi::UnitCell& cell) {
  for (const gemmi::Atom& a : first.residue.atoms)
    for (const gemmi::Atom& b : second.residue.atoms)
      if (cell.find_nearest_image(a.pos, b.pos, gemmi::Asu::Any).dist() < overlap_distance) return true;
  return false;
}

/// A search may end in another blob than it began in.
int nearest_blob(const gemmi::Position& point, std::span<const Blob> blobs) {
  return static_cast<int>(
      std::ranges::min_element(blobs, {}, [&](const Blob& blob) { return blob.centre.dist(point); }) -
      blobs.begin());
}

std::vector<LigandFit> fit_ligand(const gemmi::ChemComp& monomer, const Omission& omission) {
  if (omission.blobs.empty() || std::ranges::all_of(monomer.atoms, &gemmi::ChemComp::Atom::is_hydrogen))
    return {};
  const Molecule molecule = molecule_of(monomer);
  const std::vector<Pose> conformers = conformers_of(molecule);
  const std::vector<TorsionTree> trees = torsion_trees(molecule);
  constexpr float stretched_bond = 1.25F;
  const float length = stretched_bond * static_cast<float>(molecule.bonds_apart.maxCoeff());

  std::vector<LigandFit> fits;
  for (int i = 0; i < static_cast<int>(std::min(most_blobs, omission.blobs.size())); ++i) {
    const Blob& blob = omission.blobs[i];
    const SiteField field(omission.difference, blob, omission.atoms, *omission.data.group, length);
    const Points points = best_pose(molecule, conformers, trees, field).points;
    if (points.size() == 0) continue;
    LigandFit& fit = fits.emplace_back(
        molecule.residue,
        nearest_blob(blob.centre + gemmi::Position(to_gemmi_vector(points.rowwise().mean().cast<double>())),
                     omission.blobs));
    for (int a = 0; a < molecule.size(); ++a)
      fit.residue.atoms[a].pos = blob.centre + gemmi::Position(points(0, a), points(1, a), points(2, a));
    set_b_from_surroundings(fit.residue, blob, omission);
    fit.correlation = correlation_of(fit.residue, omission);
  }
  std::ranges::stable_sort(fits, std::greater{}, &LigandFit::correlation);
  gemmi::UnitCell cell = omission.data.cell;
  cell.set_cell_images_from_spacegroup(omission.data.group);
  std::vector<LigandFit> kept;
  for (const LigandFit& fit : fits)
    if (kept.empty() || (fit.convincing() && std::ranges::none_of(kept, [&](const LigandFit& better) {
                           return overlap(fit, better, cell);
                         })))
      kept.push_back(fit);
  return kept;
}

}  // namespace

std::vector<LigandFit> fit_ligands(std::span<const gemmi::ChemComp> monomers, const Omission& omission) {
  std::vector<LigandFit> fits;
  for (const gemmi::ChemComp& monomer : monomers)
    std::ranges::move(fit_ligand(monomer, omission), std::back_inserter(fits));
  std::ranges::stable_sort(fits, std::greater{}, &LigandFit::correlation);
  return fits;
}

}  // namespace harker
