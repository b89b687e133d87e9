#include "pipeline/refinement.hpp"

#include <gemmi/calculate.hpp>

#include "base/errors.hpp"
#include "base/units.hpp"
#include "formats/maps/ccp4_map.hpp"
#include "formats/models/model_file.hpp"
#include "formats/reflections/merged_writer.hpp"
#include "solve/maps/density_map.hpp"

namespace harker {
namespace {

/// Leaves out what was not measured.
void put(Json& json, const char* key, double value) {
  if (std::isfinite(value)) json[key] = std::round(value * 1e4) / 1e4;
}

void log_tables(Record& record, const Refinement& refinement) {
  record.detail("\n cycle  d_min   atoms  R-work  R-free  Z(bond)  Z(angle)");
  int number = 0;
  for (const CycleSummary& cycle : refinement.cycles)
    record.detail("{:6} {:6.2f} {:7} {:7.4f} {:7.4f} {:8.2f} {:9.2f}", ++number, cycle.d_min, cycle.atoms,
                  cycle.r.work, cycle.r.free, cycle.rmsz_bond, cycle.rmsz_angle);
  record.detail("\n  d_max  d_min  working   free  R-work  R-free  sigma-A");
  for (const ShellFit& shell : refinement.shells)
    record.detail("{:7.2f} {:6.2f} {:8} {:6} {:7.4f} {:7.4f} {:8.3f}", shell.d_max, shell.d_min,
                  shell.working, shell.free, shell.r.work, shell.r.free, shell.sigma_a);
  record.detail("Bulk solvent: {:.3f} e/A^3, B {:.1f} A^2\n", refinement.scale.solvent_density,
                refinement.scale.solvent_b);
}

void record_refinement(Record& record, const Refinement& refinement) {
  Json& json = record["refinement"];
  put(json, "r_work", refinement.r.work);
  put(json, "r_free", refinement.r.free);
  put(json, "rmsz_bond", refinement.rmsz_bond);
  put(json, "rmsz_angle", refinement.rmsz_angle);
  json["waters"] = refinement.waters;
  put(json, "r_work_start", refinement.r_start.work);
  put(json, "r_free_start", refinement.r_start.free);
  put(json, "mean_b", refinement.mean_b);
  json["b_model"] = refinement.anisotropic ? "anisotropic" : "isotropic";
  json["cycles"] = refinement.cycles.size();
  for (const ShellFit& shell : refinement.shells) {
    Json& row = json["shells"].emplace_back();
    put(row, "d_max", shell.d_max);
    put(row, "d_min", shell.d_min);
    put(row, "r_work", shell.r.work);
    put(row, "r_free", shell.r.free);
    put(row, "sigma_a", shell.sigma_a);
  }
  log_tables(record, refinement);
  record.say("Refined: R-work {:.3f}, R-free {:.3f} (from {:.3f}), {} waters", refinement.r.work,
             refinement.r.free, refinement.r_start.free, refinement.waters);
  record.add(refinement.findings);
}

void add_columns(std::vector<ExtraColumn>& columns, const char* amplitude, const char* phase,
                 std::span<const Complex> f) {
  if (f.empty()) return;
  ExtraColumn lengths{amplitude, 'F'};
  ExtraColumn angles{phase, 'P'};
  for (const Complex value : f) {
    lengths.values.push_back(std::sqrt(std::norm(value)));
    angles.values.push_back(degrees(std::arg(value)));
  }
  columns.insert(columns.end(), {lengths, angles});
}

void write_files(OutputFolder& output, const Refinement& refinement) {
  output.write_text("refined.cif", mmcif_text(refinement.model));
  if (const std::optional<std::string> pdb = pdb_text(refinement.model))
    output.write_text("refined.pdb", *pdb);

  const MergedData& data = refinement.data;
  const MapCoefficients& maps = refinement.maps;
  std::vector<ExtraColumn> columns;
  add_columns(columns, "FWT", "PHWT", maps.density);
  add_columns(columns, "DELFWT", "PHDELWT", maps.difference);
  add_columns(columns, "FAN", "PHAN", refinement.anomalous);
  output.write("refined.mtz",
               [&](const std::filesystem::path& path) { write_merged_mtz(path, data, columns); });

  constexpr double margin = 5;
  const gemmi::Box<gemmi::Fractional> box = gemmi::calculate_fractional_box(refinement.model, margin);
  for (const auto& [name, coefficients] :
       {std::pair{"2fofc.ccp4", &maps.density}, {"fofc.ccp4", &maps.difference}}) {
    const DensityMap map = synthesise(data.cell, *data.group, maps.indices, *coefficients);
    output.write_text(name, ccp4_map(map.grid, map.rms, data.cell, *data.group, box));
  }
}

}  // namespace

Refinement refine_placed(Run& run, const MergedData& data, const gemmi::Structure& model) {
  const Record::Stage stage(run.record, "refine");
  return refine(model, data, {run.options.waters}, stage.progress());
}

void publish_refinement(Run& run, const Refinement& refinement) {
  const Record::Stage stage(run.record, "write");
  record_refinement(run.record, refinement);
  write_files(run.output, refinement);
}

void refine_in_place(Run& run, Dataset& data, const gemmi::Structure& model) {
  if (const gemmi::SpaceGroup* group = model.find_spacegroup()) adopt_setting(run, data, {group});
  publish_refinement(run, refine_placed(run, data.merged, model));
}

}  // namespace harker
