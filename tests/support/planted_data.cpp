#include "support/planted_data.hpp"

#include <complex>
#include <gemmi/reciproc.hpp>
#include <map>
#include <random>

#include "base/hash.hpp"
#include "base/units.hpp"
#include "crystal/equivalents.hpp"
#include "reduce/symmetry/settings.hpp"

namespace harker::testing {
namespace {

const gemmi::GroupOps& operations_of(const std::string& group) {
  thread_local std::map<std::string, gemmi::GroupOps> known;
  const auto [entry, is_new] = known.try_emplace(group);
  if (is_new) entry->second = gemmi::get_spacegroup_by_name(group).operations();
  return entry->second;
}

/// A complex normal number with a mean square of 1.
std::complex<double> normal_from(std::uint64_t key) {
  return std::polar(std::sqrt(-std::log(1 - hashed_fraction(key))), 2 * pi * hashed_fraction(~key));
}

/// The factor on a mean intensity from the interference of copies.
double fringes(const PlantedCrystal& crystal, const gemmi::Miller& hkl) {
  if (crystal.translations.empty()) return 1;
  const std::vector<gemmi::Op>& rotations = operations_of(crystal.group).sym_ops;
  double sum = 0;
  for (const gemmi::Op& rotation : rotations) {
    std::complex<double> wave = 1;
    for (const gemmi::Vec3& translation : crystal.translations)
      wave += std::polar(1.0, 2 * pi * translation.dot(gemmi::Vec3(rotation.apply_to_hkl(hkl))));
    sum += std::norm(wave);
  }
  return std::lerp(1, sum / static_cast<double>(rotations.size() * (1 + crystal.translations.size())),
                   crystal.likeness);
}

double untwinned_intensity(const PlantedCrystal& crystal, const gemmi::Miller& hkl) {
  const gemmi::GroupOps& operations = operations_of(crystal.group);
  if (operations.is_systematically_absent(hkl)) return 0;
  const gemmi::Miller name = greatest_mate(hkl, operations.sym_ops);
  const auto key_of = [&](const gemmi::Miller& indices) {
    std::uint64_t sum = crystal.seed;
    for (const int index : indices) sum = scramble(sum + index);
    return sum;
  };
  const std::uint64_t key = key_of(name);
  std::complex<double> factor = normal_from(key);
  if (crystal.near_symmetry > 0) {
    const gemmi::Miller mate = greatest_mate(crystal.twin_law.apply_to_hkl(hkl), operations.sym_ops);
    factor = std::sqrt(1 - crystal.near_symmetry) * factor +
             std::sqrt(crystal.near_symmetry) * normal_from(key_of(std::max(name, mate)) + 3);
  }
  const bool plus = std::ranges::any_of(operations.sym_ops,
                                        [&](const gemmi::Op& op) { return op.apply_to_hkl(hkl) == name; });
  const double e2 = operations.is_reflection_centric(hkl)
                        ? 2 * square(factor.real())
                        : std::norm(factor + crystal.dispersive * normal_from(key + 2) +
                                    (plus ? 1 : -1) * crystal.anomalous * normal_from(key + 1));
  return e2 * operations.epsilon_factor_without_centering(hkl) * crystal.mean_intensity(hkl);
}

/// The spindle angles, from 0 to 2 pi, at which `s` meets the Ewald sphere.
std::vector<double> crossing_angles(const Vector3& s, const BatchGeometry& geometry, double wavelength) {
  const Vector3 along = s.dot(geometry.axis) * geometry.axis;
  const double a = (s - along).dot(geometry.beam), b = geometry.axis.cross(s).dot(geometry.beam);
  const double cosine = (-wavelength * s.squaredNorm() / 2 - along.dot(geometry.beam)) / std::hypot(a, b);
  if (!(std::abs(cosine) < 0.99)) return {};
  return {std::fmod(std::atan2(b, a) - std::acos(cosine) + 4 * pi, 2 * pi),
          std::fmod(std::atan2(b, a) + std::acos(cosine) + 4 * pi, 2 * pi)};
}

}  // namespace

double PlantedCrystal::mean_intensity(const gemmi::Miller& hkl) const {
  const gemmi::Vec3 s = cell.frac.mat.left_multiply(gemmi::Vec3(hkl));
  return photons * fringes(*this, hkl) * std::exp(-(b_factor * s.length_sq() + anisotropy.r_u_r(s)) / 2);
}

double PlantedCrystal::intensity(const gemmi::Miller& hkl) const {
  const double own = untwinned_intensity(*this, hkl);
  return twin_fraction == 0
             ? own
             : std::lerp(own, untwinned_intensity(*this, twin_law.apply_to_hkl(hkl)), twin_fraction);
}

MergedData PlantedCrystal::merged(float sigma) const {
  MergedData data{cell, space_group()};
  std::mt19937_64 random(seed);
  std::normal_distribution<float> noise(0, sigma);
  const gemmi::SpaceGroup* without_screws =
      gemmi::find_spacegroup_by_ops(operations_of(group).derive_symmorphic());
  for (const gemmi::Miller& hkl : gemmi::make_miller_vector(cell, without_screws, d_min))
    data.reflections.push_back({hkl, {{static_cast<float>(intensity(hkl)) + noise(random), sigma}}});
  gather_in_asu(data);
  return data;
}

UnmergedData PlantedSweep::observe() const {
  constexpr double distance_px = 1000;
  std::mt19937_64 random(crystal.seed + 1000 * mounting);
  std::normal_distribution<double> normal;
  const Matrix3 orientation = rotation_by({normal(random), normal(random), normal(random)});
  const BatchGeometry geometry{orientation * to_eigen(crystal.cell.frac.mat).transpose(),
                               -Vector3::UnitX(),
                               Vector3(0.002, 0.001, 1).normalized(),
                               150,
                               0.1,
                               {2000, 2000}};
  UnmergedData data{crystal.cell, crystal.space_group()};
  for (int frame = 0; frame < frames; ++frame)
    data.batches.push_back({frame + 1, 0, frame * step_deg, (frame + 1) * step_deg, wavelength, geometry});

  const gemmi::GroupOps centring{{gemmi::Op::identity()}, operations_of(crystal.group).cen_ops};
  for (const gemmi::Miller& hkl :
       gemmi::make_miller_vector(crystal.cell, &gemmi::get_spacegroup_p1(), crystal.d_min, 0, false)) {
    if (centring.is_systematically_absent(hkl)) continue;
    const Vector3 s = geometry.reciprocal_basis * to_eigen(gemmi::Vec3(hkl));
    for (const double angle : crossing_angles(s, geometry, wavelength)) {
      const double progress = degrees(angle) / (frames * step_deg);
      if (progress >= 1) continue;
      const Matrix3 turn = rotation_about(geometry.axis, angle);
      const Vector3 ray = geometry.beam + wavelength * turn * s, in_crystal = turn.transpose() * ray;
      const double scale = (1 + scale_swing * std::sin(2 * angle + 1)) *
                           std::exp(-decay * progress * s.squaredNorm() / 2) *
                           std::exp(absorption * in_crystal.x() * (in_crystal.y() + 2 * in_crystal.z()));
      const double lp = 3 * std::abs(geometry.axis.dot(ray.cross(geometry.beam)));
      const double photons = crystal.intensity(hkl) * scale * (1 + proportional_error * normal(random)) / lp;
      const double counted = std::poisson_distribution<int>(photons + background)(random);
      data.observations.push_back(
          {hkl, static_cast<int>(progress * frames), static_cast<float>(lp * (counted - background)),
           static_cast<float>(lp * std::sqrt(std::max(counted, 1.0))), static_cast<float>(degrees(angle)),
           static_cast<float>(distance_px * (1 - ray.x() / ray.z())),
           static_cast<float>(distance_px * (1 - ray.y() / ray.z())), 1, static_cast<float>(lp)});
    }
  }
  return data;
}

UnmergedData on_reduced_cell(const UnmergedData& data) {
  return group_equivalents(data,
                           {&gemmi::get_spacegroup_p1(), reduce_lattice(data.cell, *data.group).from_input})
      .data;
}

UnmergedData in_one_file(const std::vector<UnmergedData>& sweeps) {
  UnmergedData all{sweeps.front().cell, sweeps.front().group};
  for (int s = 0; s < std::ssize(sweeps); ++s) {
    for (const Observation& each : sweeps[s].observations)
      all.observations.emplace_back(each).batch += static_cast<int>(all.batches.size());
    for (const Batch& batch : sweeps[s].batches) {
      all.batches.emplace_back(batch).number += 1000 * s;
      all.batches.back().sweep = s;
    }
  }
  return all;
}

UnmergedData indexed_otherwise(UnmergedData data, const char* triplet) {
  const gemmi::Op reindex = gemmi::parse_triplet(triplet);
  for (Observation& each : data.observations) each.hkl = reindex.apply_to_hkl(each.hkl);
  for (Batch& batch : data.batches) reindex_batch(batch, reindex);
  return data;
}

}  // namespace harker::testing
