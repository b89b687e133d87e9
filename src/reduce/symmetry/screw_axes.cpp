#include "reduce/symmetry/screw_axes.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "compute/bulk.hpp"
#include "statistics/french_wilson.hpp"
#include "statistics/wilson.hpp"

namespace harker {
namespace {

constexpr double decisive = 9;  // log odds, about 10,000 to 1, at which a group is ruled out
// Forbidden reflections are seldom exactly zero: double diffraction and neighbours leak a little into some,
// and a few are outliers.
constexpr double leak = 0.02;  // of the expected intensity
constexpr double leaking_share = 0.2;
constexpr double outlier_share = 0.01;
constexpr double sigma_floor =
    0.003;  // of the expected intensity, for files whose sigmas are tiny or missing

double normal_density(double x, double sigma) {
  return std::exp(-square(x / sigma) / 2) / (sigma * std::sqrt(2 * pi));
}

/// The density of a measured intensity whose true value follows Wilson's distribution with the given mean.
double measured_density(double intensity, double sigma, double mean, Centricity centricity) {
  constexpr int steps = 200;
  constexpr double max_e2 = 30, max_z = 6;
  const double high = std::sqrt(std::min(std::max(intensity, 0.0) + max_z * sigma, max_e2 * mean) / mean);
  const double low = std::min(std::sqrt(std::max(intensity - max_z * sigma, 0.0) / mean), high);
  double sum = 0;
  for (int i = 0; i < steps; ++i) {
    const double e = std::lerp(low, high, (i + 0.5) / steps);
    const double prior =
        centricity == Centricity::Centric ? 2 * normal_density(e, 1) : 2 * e * std::exp(-e * e);
    sum += prior * normal_density(intensity - mean * e * e, sigma);
  }
  return sum * (high - low) / steps;
}

double log_odds_of_absence(const MergedReflection& reflection, double expected, Centricity centricity) {
  const Measurement measured = intensity_or_squared_amplitude(reflection);
  double intensity = std::max(measured.value / expected, 0.0), sigma = measured.sigma / expected;
  // An amplitude cannot be negative, so that of an absent reflection comes out at about twice its sigma.
  if (!reflection.intensity.mean.present()) sigma = square(2 * reflection.amplitude.mean.sigma) / expected;
  sigma = sigma > sigma_floor ? sigma : sigma_floor;
  const double present = measured_density(intensity, sigma, 1, centricity);
  const double absent = (1 - leaking_share - outlier_share) * normal_density(intensity, sigma) +
                        leaking_share * measured_density(intensity, sigma, leak, centricity);
  return std::log(outlier_share + (present > 0 ? absent / present : 0));
}

/// Which of the three axes have forbidden reflections.
std::array<bool, 3> screw_axes_of(const gemmi::SpaceGroup& group) {
  const gemmi::GroupOps operations = group.operations();
  return {operations.is_systematically_absent({1, 0, 0}), operations.is_systematically_absent({0, 1, 0}),
          operations.is_systematically_absent({0, 0, 1})};
}

/// True for two origins of one group, which gemmi's table lists apart.
bool differ_only_in_origin(const gemmi::SpaceGroup& a, const gemmi::SpaceGroup& b) {
  return a.number == b.number && screw_axes_of(a) == screw_axes_of(b);
}

}  // namespace

std::vector<const gemmi::SpaceGroup*> groups_with_same_rotations(const gemmi::SpaceGroup& group) {
  const gemmi::GroupOps operations = group.operations();
  std::vector<const gemmi::SpaceGroup*> groups{&group};
  for (const gemmi::SpaceGroup& other : gemmi::spacegroup_tables::main) {
    if (!other.is_sohncke() || other.point_group() != group.point_group()) continue;
    const gemmi::GroupOps others = other.operations();
    if (others.has_same_rotations(operations) && others.has_same_centring(operations) &&
        std::ranges::none_of(groups, [&](const auto* known) { return differ_only_in_origin(*known, other); }))
      groups.push_back(&other);
  }
  return groups;
}

bool have_same_absences(const gemmi::SpaceGroup& a, const gemmi::SpaceGroup& b) {
  constexpr int longest_repeat = 6;
  const gemmi::GroupOps first = a.operations(), second = b.operations();
  for (int n = 1; n <= longest_repeat; ++n)
    for (const gemmi::Miller& hkl : {gemmi::Miller{n, 0, 0}, {0, n, 0}, {0, 0, n}})
      if (first.is_systematically_absent(hkl) != second.is_systematically_absent(hkl)) return false;
  return true;
}

std::vector<GroupEvidence> weigh_screw_axes(const MergedData& data, std::span<const float> expected,
                                            std::span<const Setting> settings) {
  const gemmi::GroupOps own = data.group->operations();
  using Axial = std::pair<gemmi::Miller, double>;
  const std::vector<Axial> axial =
      parallel_collect<Axial>(expected.size(), [&](std::vector<Axial>& found, std::size_t i) {
        const MergedReflection& reflection = data.reflections[i];
        if (own.epsilon_factor_without_centering(reflection.hkl) == 1) return;
        const Centricity centricity =
            own.is_reflection_centric(reflection.hkl) ? Centricity::Centric : Centricity::Acentric;
        found.emplace_back(reflection.hkl, log_odds_of_absence(reflection, expected[i], centricity));
      });
  std::vector<GroupEvidence> evidence;
  for (const Setting& setting : settings) {
    GroupEvidence& each = evidence.emplace_back(GroupEvidence{setting});
    const gemmi::GroupOps operations = setting.group->operations();
    for (const auto& [hkl, log_odds] : axial) {
      if (!operations.is_systematically_absent(setting.reindex.apply_to_hkl(hkl))) continue;
      each.log_likelihood += log_odds;
      ++each.forbidden;
    }
  }
  // Where an axis was not measured, a screw is the better guess: molecules pack more easily around one.
  const auto standing = [](const GroupEvidence& each) {
    return each.log_likelihood + std::ranges::count(screw_axes_of(*each.setting.group), true);
  };
  std::ranges::stable_sort(evidence, std::greater{}, standing);
  for (GroupEvidence& each : evidence) {
    each.plausible = each.log_likelihood > evidence[0].log_likelihood - decisive;
    each.contradicted = each.log_likelihood < -decisive;
  }
  return evidence;
}

}  // namespace harker
