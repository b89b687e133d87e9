#include <fmt/format.h>

#include <gemmi/calculate.hpp>

#include "benchmark.hpp"
#include "formats/models/model_file.hpp"
#include "solve/refine/minimiser.hpp"
#include "solve/refine/refine.hpp"
#include "support/files.hpp"
#include "support/planted_crystal.hpp"

namespace harker {
namespace {

constexpr double d_min = 3.2;

/// Twenty copies of a chain of 758 atoms in P 1, with the B factors of a crystal that diffracts to `d_min`.
gemmi::Structure large_crystal() {
  gemmi::Structure model = testing::small_crystal();
  const gemmi::Position size = gemmi::calculate_box(model).get_size();
  const gemmi::Chain chain = model.first_model().chains.front();
  model.first_model().chains.clear();
  for (int copy = 0; copy < 20; ++copy) {
    gemmi::Chain& added = model.first_model().chains.emplace_back(chain);
    added.name = std::string(1, static_cast<char>('A' + copy));
    // Each is turned a little differently, or the copies would form a lattice of their own.
    const gemmi::Vec3 axis = gemmi::Vec3(1, copy % 3, copy % 7).normalized();
    const gemmi::Vec3 offset(size.x * (copy % 2), size.y * (copy / 2 % 5),
                             size.z * static_cast<int>(copy >= 10));
    const gemmi::Vec3 centre = chain.residues[50].atoms[0].pos;
    for (gemmi::Residue& residue : added.residues) {
      residue.subchain.clear();
      for (gemmi::Atom& atom : residue.atoms) {
        atom.pos = gemmi::Position(
            gemmi::rotate_about_axis(gemmi::Vec3(atom.pos) - centre, axis, 0.01 * copy) + offset);
        atom.b_iso += 70;
      }
    }
  }
  set_crystal(model, {2 * size.x, 5 * size.y, 2 * size.z, 90, 90, 90}, gemmi::get_spacegroup_p1());
  return model;
}

template <typename Work>
double median_seconds(int repeats, const Work& work) {
  std::vector<double> seconds(repeats);
  std::ranges::generate(seconds, [&] { return seconds_for(work); });
  std::ranges::sort(seconds);
  return seconds[repeats / 2];
}

struct Timings {
  double target = 0;
  double xray_step = 0;
  double whole_step = 0;
  double refinement = 0;
  RFactors r;
};

Timings time_on(Device* device, gemmi::Structure model, const MergedData& data) {
  Timings timings;
  Refinement result;
  timings.refinement =
      median_seconds(3, [&] { result = refine(model, data, {.waters = false, .device = device}); });
  timings.r = result.r;

  Dictionary dictionary;
  const Topology topology = build_topology(model, dictionary);
  FreeAtoms free(model, topology);
  ModelFit fit(amplitudes_of(data), free.atoms, device);
  timings.xray_step = median_seconds(21, [&] {
    fit.set_atoms(free.atoms);
    fit.update_solvent(free.atoms);
    timings.target = fit.target();
    fit.gradient(free.atoms);
  });
  Minimiser minimiser(fit, free, topology, Anisotropy::Kept);
  minimiser.begin_cycle({.xray = 4, .b_sigma = 0.3, .ncs_sigma = 0.1});
  timings.whole_step = median_seconds(7, [&] { minimiser.step(); });
  return timings;
}

void compare(Device& device, const std::string& name, gemmi::Structure model) {
  const MergedData data = testing::amplitudes_from(model, d_min);
  testing::shake(model, 0.4);
  const Timings cpu = time_on(nullptr, model, data);
  const Timings card = time_on(&device, model, data);
  print_timing(fmt::format("{}, {} atoms, {} reflections: density, mask, likelihood and gradient", name,
                           covalent_sites(model).size(), data.reflections.size()),
               cpu.xray_step, card.xray_step,
               fmt::format("likelihood to {:.1e}", std::abs(card.target / cpu.target - 1)));
  print_timing(name + ": a step of the minimiser, with the restraints on the CPU", cpu.whole_step,
               card.whole_step, "");
  print_timing(name + ": refinement without waters", cpu.refinement, card.refinement,
               fmt::format("R {:.5f} and {:.5f}; the CPU's {:.5f} and {:.5f}", card.r.work, card.r.free,
                           cpu.r.work, cpu.r.free));
}

const GpuBenchmark refinement("refinement", [](const std::shared_ptr<Device>& card) {
  compare(*card, "planted crystal", large_crystal());
  const std::filesystem::path myosin = testing::measured_data("structures/myosin-4p7h/final.pdb.gz");
  if (std::filesystem::exists(myosin)) compare(*card, "model 4P7H", read_model(myosin));
});

}  // namespace
}  // namespace harker
