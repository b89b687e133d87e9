#include <gemmi/calculate.hpp>

#include "base/units.hpp"
#include "formats/maps/ccp4_map.hpp"
#include "formats/models/model_file.hpp"
#include "formats/reflections/merged_writer.hpp"
#include "pipeline/refinement.hpp"
#include "report/rounding.hpp"

namespace harker {
namespace {

/// Leaves out what was not measured.
void put(Json& json, const char* key, double value) {
  if (std::isfinite(value)) json[key] = rounded(value, 4);
}

void record_statistics(Json& json, const Refinement& refinement) {
  put(json, "r_work", refinement.r.work);
  put(json, "r_free", refinement.r.free);
  put(json, "rmsz_bond", refinement.geometry.rmsz_bond);
  put(json, "rmsz_angle", refinement.geometry.rmsz_angle);
  json["waters"] = refinement.waters;
  if (refinement.twin_law) {
    put(json, "twin_fraction", refinement.scale.twin_fraction);
    json["twin_law"] = refinement.twin_law->as_hkl().triplet();
  }
  put(json, "r_work_start", refinement.r_start.work);
  put(json, "r_free_start", refinement.r_start.free);
  put(json, "rms_bond", refinement.geometry.rms_bond);
  put(json, "rms_angle_deg", refinement.geometry.rms_angle_deg);
  put(json, "mean_b", refinement.mean_b);
  put(json, "anomalous_z", refinement.anomalous_z);
  json["b_model"] = refinement.anisotropic ? "anisotropic" : "isotropic";
  json["riding_hydrogens"] = refinement.riding_hydrogens;
  json["cycles"] = refinement.cycles.size();
  for (const ShellFit& shell : refinement.shells) {
    Json& row = json["shells"].emplace_back();
    put(row, "d_max", shell.d_max);
    put(row, "d_min", shell.d_min);
    put(row, "r_work", shell.r.work);
    put(row, "r_free", shell.r.free);
    put(row, "sigma_a", shell.sigma_a);
  }
}

Json blob_list(const Refinement& refinement) {
  constexpr std::size_t most_listed = 20;
  Json list = Json::array();
  for (const auto& [blob, residue] :
       std::span(refinement.blobs).first(std::min(most_listed, refinement.blobs.size())))
    list.push_back(
        {{"xyz", {rounded(blob.centre.x, 2), rounded(blob.centre.y, 2), rounded(blob.centre.z, 2)}},
         {"volume", rounded(blob.volume, 1)},
         {"score", rounded(blob.electrons, 1)},
         {"nearest_residue", residue}});
  return list;
}

void log_tables(Record& record, const Refinement& refinement) {
  record.detail("\n cycle  d_min   atoms  weight  R-work  R-free  Z(bond)  Z(angle)");
  int number = 0;
  for (const CycleSummary& cycle : refinement.cycles)
    record.detail("{:6} {:6.2f} {:7} {:7.2f} {:7.4f} {:7.4f} {:8.2f} {:9.2f}", ++number, cycle.d_min,
                  cycle.atoms, cycle.weight, cycle.r.work, cycle.r.free, cycle.rmsz_bond, cycle.rmsz_angle);
  record.detail("\n  d_max  d_min  working   free  R-work  R-free  sigma-A");
  for (const ShellFit& shell : refinement.shells)
    record.detail("{:7.2f} {:6.2f} {:8} {:6} {:7.4f} {:7.4f} {:8.3f}", shell.d_max, shell.d_min,
                  shell.working, shell.free, shell.r.work, shell.r.free, shell.sigma_a);
  record.detail("Bulk solvent: {:.3f} e/A^3, B {:.1f} A^2\n", refinement.scale.solvent_density,
                refinement.scale.solvent_b);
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

void write_files(Run& run, const Refinement& refinement) {
  run.output.write_text("refined.cif", mmcif_text(refinement.model));
  if (const std::optional<std::string> pdb = pdb_text(refinement.model)) {
    run.output.write_text("refined.pdb", *pdb);
  } else {
    run.record.say("There is no refined.pdb: a name or a coordinate does not fit that format");
  }

  const MergedData& data = refinement.data;
  const MapCoefficients& maps = refinement.maps;
  std::vector<ExtraColumn> columns;
  add_columns(columns, "FWT", "PHWT", maps.density);
  add_columns(columns, "DELFWT", "PHDELWT", maps.difference);
  add_columns(columns, "FAN", "PHAN", refinement.anomalous);
  run.output.write("refined.mtz",
                   [&](const std::filesystem::path& path) { write_merged_mtz(path, data, columns); });

  constexpr double margin = 5;
  const gemmi::Box<gemmi::Fractional> box = gemmi::calculate_fractional_box(refinement.model, margin);
  for (const auto& [name, coefficients] :
       {std::pair{"2fofc.ccp4", &maps.density}, {"fofc.ccp4", &maps.difference}}) {
    const DensityMap map = synthesise(data.cell, *data.group, maps.indices, *coefficients);
    run.output.write_text(name, ccp4_map(map.grid, map.rms, data.cell, *data.group, box));
  }
}

}  // namespace

void publish_refinement(Run& run, const Refinement& refinement) {
  const Record::Stage stage(run.record, "write");
  record_statistics(run.record["refinement"], refinement);
  run.record["blobs"] = blob_list(refinement);
  log_tables(run.record, refinement);
  if (refinement.twin_law)
    run.record.say("Refined as a twin under {}, with a fraction of {:.2f}",
                   refinement.twin_law->as_hkl().triplet(), refinement.scale.twin_fraction);
  run.record.say("Refinement took R-work from {:.3f} to {:.3f} in {} cycles", refinement.r_start.work,
                 refinement.r.work, refinement.cycles.size());
  run.record.add(refinement.findings);
  write_files(run, refinement);
}

}  // namespace harker
