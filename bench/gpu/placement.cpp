#include "solve/place/placement.hpp"

#include <fmt/format.h>

#include <gemmi/modify.hpp>
#include <random>

#include "benchmark.hpp"
#include "formats/models/model_file.hpp"
#include "solve/place/bodies.hpp"
#include "solve/place/packing.hpp"
#include "solve/place/rotation_search.hpp"
#include "support/planted_crystal.hpp"

namespace harker {
namespace {

constexpr double d_min = 3;

gemmi::Chain moved(gemmi::Chain chain, const Matrix3& rotation, const Vector3& shift) {
  gemmi::transform_pos_and_adp(chain, {to_gemmi_matrix(rotation), to_gemmi_vector(shift)});
  return chain;
}

/// One chain of 495 residues about the origin: the example's fold five times, each turned in its own way.
gemmi::Structure large_molecule() {
  gemmi::Structure model = testing::small_crystal();
  const Vector3 centre = place::whole_body(place::prepare_for_search(model)).centre;
  gemmi::Chain& chain = model.first_model().chains.front();
  const gemmi::Chain fold = moved(chain, Matrix3::Identity(), -centre);
  chain.residues.clear();
  for (const Vector3& place :
       {Vector3(17, 0, 0), Vector3(-8, 15, 0), Vector3(-8, -15, 0), Vector3(0, 0, 23), Vector3(0, 0, -23)})
    for (const gemmi::Residue& residue :
         moved(fold, rotation_by(Vector3(1, 0.5, 0) + place / 10), place).residues)
      chain.residues.emplace_back(residue).seqid.num = static_cast<int>(chain.residues.size()) + 1;
  model.cell = {};
  return model;
}

/// Six copies at random places where they do not touch.
gemmi::Structure crystal_of(const gemmi::Structure& molecule) {
  gemmi::Structure crystal = molecule;
  set_crystal(crystal, {139, 139, 403, 90, 90, 90}, gemmi::get_spacegroup_by_name("P 43 2 2"));
  const place::Symmetry symmetry = place::symmetry_of(crystal.cell, *crystal.find_spacegroup());
  const place::Problem problem(
      place::normalised_reflections(testing::amplitudes_from(crystal, 12), {symmetry}, 12, 2000), {symmetry},
      {place::whole_body(place::prepare_for_search(molecule))});
  const place::Body& body = problem.bodies.front();
  std::mt19937 random(1);
  const auto draw = [&] {
    return Vector3::NullaryExpr([&] { return static_cast<double>(random()) / std::mt19937::max(); }).eval();
  };
  std::vector<place::Copy> copies;
  std::vector<gemmi::Chain> chains;
  while (copies.size() < 6) {
    const place::Copy copy{0, {rotation_by(4 * draw()), symmetry.orthogonalise * draw()}};
    if (place::clash_of(problem, symmetry, copy, copies) > 0.01) continue;
    copies.push_back(copy);
    const Matrix3 turn = copy.pose.rotation * body.axes.transpose();
    chains.push_back(
        moved(molecule.first_model().chains.front(), turn, copy.pose.centre - turn * body.centre));
    chains.back().name = std::string(1, static_cast<char>('A' + copies.size()));
  }
  crystal.first_model().chains = chains;
  return crystal;
}

void time_rotation_function(const MergedData& data, const gemmi::Structure& model, Device* card) {
  const std::vector<place::Symmetry> groups{place::symmetry_of(data.cell, *data.group)};
  const auto timed = [&](Device* device, Eigen::VectorXf& values) {
    const place::Problem problem(place::normalised_reflections(data, groups, d_min, 60000), groups,
                                 {place::whole_body(place::prepare_for_search(model))}, device);
    const place::Question question(problem, 0, {0.1, 0.7}, place::Prediction(problem.reflections.all()));
    const std::vector<float> map = place::fast_rotation_function(question).values;
    values = Eigen::VectorXf::Map(map.data(), std::ssize(map));
    return seconds_for([&] { place::fast_rotation_function(question); });
  };
  Eigen::VectorXf expected;
  Eigen::VectorXf values;
  const double cpu_seconds = timed(nullptr, expected);
  const double card_seconds = timed(card, values);
  print_timing("one rotation function in a 403 A cell", cpu_seconds, card_seconds,
               fmt::format("to {:.1e} r.m.s. and {:.1e} of the top at worst",
                           (values - expected).norm() / expected.norm(),
                           (values - expected).lpNorm<Eigen::Infinity>() / expected.maxCoeff()));
}

const GpuBenchmark benchmark("placement", [](const std::shared_ptr<Device>& card) {
  gemmi::Structure model = large_molecule();
  const MergedData data = testing::amplitudes_from(crystal_of(model), d_min);
  testing::shake(model, 0.8);
  std::vector<const gemmi::SpaceGroup*> groups;
  for (const char* name : {"P 41 2 2", "P 43 2 2", "P 42 2 2", "P 4 2 2"})
    groups.push_back(gemmi::find_spacegroup_by_name(name));
  Placement expected;
  Placement found;
  const double card_seconds =
      seconds_for([&] { found = place_models(data, groups, {{&model}}, {.device = card.get()}); });
  const double cpu_seconds = seconds_for([&] { expected = place_models(data, groups, {{&model}}); });
  print_timing(
      "six copies placed in a 403 A cell", cpu_seconds, card_seconds,
      fmt::format("{} and {} copies, LLG {:.0f} and {:.0f}, {:.3f} A apart", expected.copies, found.copies,
                  expected.llg, found.llg, testing::rms_distance(expected.model, found.model)));
  time_rotation_function(data, model, card.get());
});

}  // namespace
}  // namespace harker
