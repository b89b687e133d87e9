#include "solve/refine/refine.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/errors.hpp"
#include "base/units.hpp"
#include "formats/models/model_file.hpp"
#include "solve/refine/minimiser.hpp"
#include "solve/restraints/geometry.hpp"

namespace harker {
namespace {

constexpr double xray_weight = 2;
constexpr double b_sigma = 0.1;
constexpr double shape_sigma = 0.1;
constexpr double jelly_weight = 0;
constexpr double steps_per_cycle = 3;
constexpr double most_cycles = 8;
constexpr double least_gain = 0.02;
constexpr double aniso_limit = 0;
constexpr double mask_move = 0.15;
constexpr double early_sigma_a = 0.4;
constexpr double early_cycles = 4;
constexpr double early_jelly = 0;
constexpr double early_xray = 2;

double rms_move(std::span<const Scatterer> before, std::span<const Scatterer> after) {
  double sum = 0;
  for (std::size_t i = 0; i < before.size(); ++i) sum += before[i].position.dist_sq(after[i].position);
  return std::sqrt(sum / before.size());
}

class Protocol {
 public:
  Protocol(Refinement& result, const MergedData& data, RefineOptions& options)
      : result_(result),
        topology_(build_topology(result.model, options.dictionary)),
        model_(result.model, topology_),
        fit_(amplitudes_of(data), model_.with_hydrogens(model_.atoms)) {}

  void run() {
    result_.r_start = fit_.r_factors();
    match_overall_b(fit_);
    const double d_min = fit_.data().d_min();
    bool moved = false;
    for (const double limit : {3.5, 2.6, 1.9}) {
      if (limit < 1.25 * d_min || (!moved && fit_.sigma_a_at(limit / 1.35) > early_sigma_a)) continue;
      ModelFit coarse(fit_.data().to_resolution(limit), model_.with_hydrogens(model_.atoms));
      converge(coarse, {early_xray, b_sigma, shape_sigma, early_jelly}, early_cycles, false);
      moved = true;
    }
    if (moved) refresh();
    converge(fit_, {xray_weight, b_sigma, shape_sigma, jelly_weight}, most_cycles, d_min < aniso_limit);
    model_.store();
    finish();
  }

 private:
  void refresh() {
    fit_.set_atoms(model_.with_hydrogens(model_.atoms));
    fit_.update_solvent(model_.atoms);
    fit_.update_scales();
    match_overall_b(fit_);
  }

  /// Moves the isotropic part of the scale into the atoms.
  void match_overall_b(ModelFit& fit) {
    const auto excess = static_cast<float>(fit.scale().b(fit.data().cell).trace() / 3);
    if (std::abs(excess) < 2) return;
    for (Scatterer& atom : model_.atoms) {
      const float b = std::max(atom.b + excess, atom.b / 4);
      set_displacement(atom, b, components_of(atom.b_anisotropy) / std::max(b, atom.b));
    }
    fit.set_atoms(model_.with_hydrogens(model_.atoms));
    fit.update_scales();
  }

  void converge(ModelFit& fit, const Weights& weights, int cycles, bool anisotropic) {
    Minimiser minimiser(fit, model_, topology_, anisotropic);
    std::vector<Scatterer> masked = model_.atoms;
    for (int cycle = 0; cycle < cycles; ++cycle) {
      minimiser.begin_cycle(weights);
      double gain = 0;
      for (int step = 0; step < steps_per_cycle; ++step) gain += minimiser.step();
      if (rms_move(masked, model_.atoms) > mask_move) {
        masked = model_.atoms;
        fit.update_solvent(masked);
      }
      fit.update_scales();
      if (&fit == &fit_) match_overall_b(fit);
      const GeometryQuality quality = geometry_quality(topology_, model_.atoms);
      result_.cycles.push_back({fit.data().d_min(), static_cast<int>(model_.atoms.size()), fit.r_factors(),
                                quality.rmsz_bond, quality.rmsz_angle});
      if (gain < least_gain * model_.atoms.size()) break;
    }
  }

  void finish() {
    const GeometryQuality quality = geometry_quality(topology_, model_.atoms);
    result_.rmsz_bond = quality.rmsz_bond;
    result_.rmsz_angle = quality.rmsz_angle;
    result_.rms_bond = quality.rms_bond;
    result_.rms_angle_deg = quality.rms_angle_deg;
    result_.r = fit_.r_factors();
    result_.scale = fit_.scale();
    result_.shells = fit_.shell_fits();
    for (const Scatterer& atom : model_.atoms)
      result_.mean_b += atom.b / static_cast<double>(model_.atoms.size());
    result_.waters = static_cast<int>(model_.atoms.size() - topology_.atoms.size());
    result_.maps = map_coefficients(fit_);
    if (!topology_.held.empty())
      result_.findings.push_back(
          {"no_dictionary",
           fmt::format("there is no dictionary for {}; the geometry was held as in the input",
                       fmt::join(topology_.held, ", "))});
  }

  Refinement& result_;
  Topology topology_;
  FreeAtoms model_;
  ModelFit fit_;
};

}  // namespace

Refinement refine(gemmi::Structure model, const MergedData& data, RefineOptions options, const Progress&) {
  Refinement result{std::move(model)};
  result.model.models.erase(result.model.models.begin() + 1, result.model.models.end());
  set_crystal(result.model, data.cell, *data.group);
  result.data = with_every_low_resolution_index(data);
  Protocol(result, result.data, options).run();
  result.anomalous = anomalous_coefficients(result.maps, result.data);
  return result;
}

}  // namespace harker
