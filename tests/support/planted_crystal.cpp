#include "support/planted_crystal.hpp"

#include <gemmi/reciproc.hpp>
#include <random>

#include "formats/models/model_file.hpp"
#include "solve/scattering/solvent_mask.hpp"
#include "solve/scattering/structure_factors.hpp"
#include "support/files.hpp"

namespace harker::testing {

gemmi::Structure small_crystal() {
  gemmi::Structure model = read_model(source_path("examples/1hpv.pdb"));
  model.first_model().chains.resize(1);
  set_crystal(model, {52, 38, 50, 90, 97, 90}, gemmi::get_spacegroup_by_name("P 21"));
  return model;
}

MergedData amplitudes_from(const gemmi::Structure& model, double d_min) {
  MergedData data{model.cell, model.find_spacegroup()};
  std::vector<gemmi::Miller> indices = gemmi::make_miller_vector(data.cell, data.group, d_min);
  std::ranges::sort(indices);
  const std::vector<Scatterer> atoms = scatterers_of(model.first_model());
  const std::vector<Complex> f = structure_factors(atoms, data.cell, *data.group, indices);
  const std::vector<Complex> mask = SolventMask(atoms, data.cell, *data.group).structure_factors(indices);
  std::mt19937 random(1);
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const auto solvent = static_cast<float>(0.38 * std::exp(-55 * data.cell.calculate_stol_sq(indices[i])));
    const float exact = 7 * std::abs(f[i] + solvent * mask[i]);
    MergedReflection reflection{.hkl = indices[i], .free_flag = static_cast<int>(random() % 10)};
    reflection.amplitude.mean = {exact * std::normal_distribution<float>(1, 0.03)(random), 0.03F * exact};
    data.reflections.push_back(reflection);
  }
  return data;
}

void shake(gemmi::Structure& model, double rms) {
  std::mt19937 random(2);
  std::normal_distribution<double> normal(0, rms / std::sqrt(3));
  for (const gemmi::CRA site : model.first_model().all())
    site.atom->pos += gemmi::Position{normal(random), normal(random), normal(random)};
}

double rms_distance(const gemmi::Structure& a, const gemmi::Structure& b) {
  const std::vector<Scatterer> first = scatterers_of(a.first_model());
  const std::vector<Scatterer> second = scatterers_of(b.first_model());
  const std::size_t count = std::min(first.size(), second.size());
  double sum = 0;
  for (std::size_t i = 0; i < count; ++i) sum += first[i].position.dist_sq(second[i].position);
  return std::sqrt(sum / count);
}

}  // namespace harker::testing
