#include "pipeline/dataset_completion.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/units.hpp"
#include "formats/reflections/reflection_file.hpp"
#include "pipeline/dataset_record.hpp"
#include "reduce/merge/free_flags.hpp"
#include "reduce/symmetry/reference.hpp"
#include "reduce/symmetry/screw_axes.hpp"
#include "statistics/falloff.hpp"
#include "statistics/french_wilson.hpp"
#include "statistics/tncs.hpp"
#include "statistics/twinning.hpp"

namespace harker {
namespace {

void record_falloff(Record& record, const WilsonModel& wilson) {
  constexpr double tolerable_ratio =
      10;  // of the strongest direction's intensity to the weakest's, at the limit
  if (const std::optional<double> b = wilson_b(wilson)) record["intensities"]["wilson_b"] = rounded(*b);
  const std::array<PrincipalDirection, 3> directions = principal_directions(wilson);
  const double spread = directions[2].b_factor - directions[0].b_factor;
  // The spread of three principal values is about three standard errors by chance alone.
  const bool beyond_chance = spread > 8 * wilson.anisotropy_error;
  record["intensities"]["anisotropy_b"] = rounded(spread);
  if (!beyond_chance || spread * wilson.knots_s2.back() / 2 < std::log(tolerable_ratio)) return;
  std::vector<std::string> limits;
  limits.reserve(directions.size());
  for (const auto& [along, b, d_min] : directions)
    limits.push_back(fmt::format("{:.2f} A along ({:.2g} {:.2g} {:.2g})", d_min, rounded(along.x),
                                 rounded(along.y), rounded(along.z)));
  record.add(
      {"anisotropy",
       fmt::format("B factors differ by {:.0f} A^2 between directions: the data reach {}. Expect maps to be "
                   "blurred along the last, and quote all three limits.",
                   spread, fmt::join(limits, ", "))});
}

void record_twinning(Record& record, const TwinAnalysis& twinning) {
  record["intensities"]["mean_l"] = rounded(twinning.mean_l);
  if (!twinning.twinned) return;
  std::string message = fmt::format(
      "Intensities are too even for a single crystal (<|L|> {:.3f}; 0.5 untwinned, 0.375 for a "
      "perfect twin). ",
      twinning.mean_l);
  if (twinning.law) {
    const std::string law = twinning.law->operation.as_hkl().triplet();
    record["intensities"]["twin_law"] = law;
    record["intensities"]["twin_fraction"] = rounded(twinning.law->fraction);
    message += fmt::format(
        "The twin law is {}, with a fraction near {:.2f}; refinement here allows for it, and other programs "
        "must be told.",
        law, twinning.law->fraction);
  } else {
    message +=
        "No twin law is left to explain it, so a twin may have been merged in too high a symmetry, or spots "
        "overlap; "
        "try a subgroup with --space-group on the unmerged data.";
  }
  record.add({"twinning", message});
}

void record_translation(Record& record, const PseudoTranslation& translation) {
  const gemmi::Fractional& vector = translation.vector;
  record["intensities"]["tncs"] = {{"vector", {rounded(vector.x), rounded(vector.y), rounded(vector.z)}},
                                   {"height", rounded(translation.height)}};
  record.add(
      {"tncs",
       fmt::format(
           "A Patterson peak at ({:.3f} {:.3f} {:.3f}) has {:.0f}% of the origin's height: molecules are "
           "related by a translation. It can mimic screw axes, hide twinning and flatter a wrong placement.",
           vector.x, vector.y, vector.z, 100 * translation.height)});
}

/// The axes in which the group of --space-group best explains the absences.
Setting imposed_setting(Run& run, const MergedData& merged) {
  const gemmi::SpaceGroup& group = *run.options.space_group;
  const ReducedLattice lattice = reduce_lattice(merged.cell, *merged.group);
  const std::vector<Setting> settings = settings_for(lattice, input_rotations(lattice), group);
  if (settings.empty())
    throw InputError(
        run.options.inputs.front(),
        fmt::format(
            "it was merged in {}, whose point group or lattice is not that of {}; give unmerged data, or "
            "leave out --space-group",
            merged.group->xhm(), group.xhm()));
  return weigh_screw_axes(merged, expected_intensities(merged, fit_wilson(merged)), settings).front().setting;
}

Setting reference_setting(Run& run, const MergedData& merged, const MergedData& reference) {
  constexpr double related = 0.3, clear_lead = 0.05;
  const std::vector<ReferenceMatch> matches = match_reference(merged, reference);
  const gemmi::UnitCell& cell = merged.cell;
  if (matches.empty())
    throw InputError(
        run.options.reference,
        fmt::format("its cell or point group is not that of the data ({}, {:.1f} {:.1f} {:.1f} {:.1f} {:.1f} "
                    "{:.1f}); give "
                    "data of the same crystal form to --reference",
                    merged.group->xhm(), cell.a, cell.b, cell.c, cell.alpha, cell.beta, cell.gamma));
  const ReferenceMatch& best = matches.front();
  run.record["intensities"]["reference_correlation"] = rounded(best.correlation);
  run.record.say("Indexed like the reference ({} to choose from); intensities correlate at {:.2f}",
                 matches.size(), best.correlation);
  if (best.correlation < related) {
    run.record.add(
        {"reference_mismatch",
         fmt::format("The intensities correlate at only {:.2f} with those of the reference, in any "
                     "indexing. Check that it is of the same crystal form.",
                     best.correlation)});
  } else if (matches.size() > 1 && best.correlation < matches[1].correlation + clear_lead) {
    run.record.add(
        {"reference_mismatch",
         fmt::format("Two indexings fit the reference about equally ({:.2f} and {:.2f}). Check both "
                     "data sets for twinning.",
                     best.correlation, matches[1].correlation)});
  }
  return {run.options.space_group != nullptr ? run.options.space_group : reference.group,
          best.setting.reindex};
}

void check_imposed_group(Record& record, const MergedData& merged, std::span<const float> expected) {
  if (weigh_screw_axes(merged, expected, std::array{Setting{merged.group}}).front().contradicted)
    record.add({"space_group_contradicted",
                fmt::format(
                    "{} forbids axial reflections that are clearly present; run again without --space-group.",
                    merged.group->xhm())});
}

/// A pseudo-translation can mimic absences, so then only reflections that are present rule a group out.
std::vector<const gemmi::SpaceGroup*> open_groups(Record& record, const MergedData& merged,
                                                  std::span<const float> expected, GivenGroup given,
                                                  bool has_tncs) {
  std::vector<Setting> settings;
  for (const gemmi::SpaceGroup* group : groups_with_same_rotations(*merged.group))
    settings.push_back({group});
  if (settings.size() == 1) return {merged.group};
  std::vector<const gemmi::SpaceGroup*> groups;
  record.detail("{:>14}{:>20}{:>10}", "space group", "forbidden, measured", "log odds");
  for (const GroupEvidence& evidence : weigh_screw_axes(merged, expected, settings)) {
    record.detail("{:>14}{:20}{:10.1f}", evidence.setting.group->xhm(), evidence.forbidden,
                  evidence.log_likelihood);
    if (evidence.plausible || (has_tncs && !evidence.contradicted)) groups.push_back(evidence.setting.group);
  }
  if (given == GivenGroup::Preferred) {
    const bool allowed = std::erase(groups, merged.group) > 0;
    groups.insert(allowed ? groups.begin() : groups.end(), merged.group);
  }
  return groups;
}

void say_crystal(Record& record, const Dataset& data) {
  const gemmi::UnitCell& cell = data.merged.cell;
  record.say("Space group {}, cell {:.2f} {:.2f} {:.2f} {:.2f} {:.2f} {:.2f}", data.merged.group->xhm(),
             cell.a, cell.b, cell.c, cell.alpha, cell.beta, cell.gamma);
  std::vector<std::string> others;
  for (const gemmi::SpaceGroup* group : std::span(data.candidates).subspan(1)) others.push_back(group->xhm());
  if (!others.empty()) record.say("Only a model can rule out {}", fmt::join(others, ", "));
}

}  // namespace

Demands demands_of(const Options& options) {
  if (options.reference.empty()) return {options.space_group, "--space-group"};
  ReflectionFile file = read_reflections(options.reference);
  auto* reference = std::get_if<MergedData>(&file.content);
  if (reference == nullptr || reference->reflections.empty())
    throw InputError(options.reference,
                     "it holds no merged reflections; give --reference a file such as merged.mtz");
  const std::vector<const gemmi::SpaceGroup*> like = groups_with_same_rotations(*reference->group);
  if (options.space_group != nullptr && std::ranges::find(like, options.space_group) == like.end())
    throw InputError(options.reference,
                     fmt::format("it is in {}, whose point group or axes are not those of {}; leave out "
                                 "--space-group or --reference",
                                 reference->group->xhm(), options.space_group->xhm()));
  return {reference->group, "--reference", std::move(*reference)};
}

Completion complete_dataset(Run& run, const Demands& demands, MergedData merged, GivenGroup given) {
  Completion result;
  Dataset& data = result.data;
  if (demands.group != nullptr) {
    result.setting =
        demands.reference ? reference_setting(run, merged, *demands.reference) : imposed_setting(run, merged);
    merged = in_setting(merged, result.setting);
    given = GivenGroup::Preferred;
  }
  const WilsonModel wilson = fit_wilson(merged);
  const std::vector<float> expected = expected_intensities(merged, wilson);
  const std::optional<PseudoTranslation> translation = find_pseudo_translation(merged, expected);
  if (translation) record_translation(run.record, *translation);
  if (const auto twinning = analyse_twinning(merged, expected)) record_twinning(run.record, *twinning);
  record_falloff(run.record, wilson);
  add_amplitudes(merged, expected);

  if (demands.reference) copy_free_flags(merged, *demands.reference);
  const std::size_t flagged = complete_free_flags(merged);
  if (flagged > 0 && flagged < merged.reflections.size())
    run.record.say("Free flags were extended to {} more reflections", flagged);
  if (run.options.space_group != nullptr) {
    check_imposed_group(run.record, merged, expected);
    data.candidates = {merged.group};
  } else {
    data.candidates = open_groups(run.record, merged, expected, given, translation.has_value());
  }
  result.setting.group = data.candidates.front();
  data.merged = in_setting(merged, {result.setting.group});
  record_crystal(run.record, data.merged, data.candidates);
  say_crystal(run.record, data);
  return result;
}

}  // namespace harker
