#include "reduce/merge/free_flags.hpp"

#include <algorithm>
#include <gemmi/twin.hpp>
#include <unordered_map>

#include "base/hash.hpp"
#include "crystal/equivalents.hpp"
#include "statistics/twinning.hpp"

namespace harker {
namespace {

constexpr int default_sets = 20;

/// One number for an index and all its mates, Friedel's included.
std::uint64_t orbit_key(const gemmi::Miller& hkl, const gemmi::GroupOps& lattice) {
  std::uint64_t key = 0;
  for (const int index : greatest_mate(hkl, lattice.sym_ops))
    key = key << 16 | static_cast<std::uint16_t>(index);
  return key;
}

}  // namespace

std::size_t complete_free_flags(MergedData& data) {
  const std::size_t missing = std::ranges::count(data.reflections, no_flag, &MergedReflection::free_flag);
  if (missing == 0) return 0;
  const gemmi::GroupOps lattice =
      gemmi::find_lattice_symmetry(data.cell, data.group->centring_type(), twin_obliquity_deg);

  std::unordered_map<std::uint64_t, int> old_flags;
  int greatest_flag = 0;
  for (const MergedReflection& reflection : data.reflections) {
    if (reflection.free_flag == no_flag) continue;
    old_flags.emplace(orbit_key(reflection.hkl, lattice), reflection.free_flag);
    greatest_flag = std::max(greatest_flag, reflection.free_flag);
  }
  const double free = std::ranges::count_if(data.reflections, &MergedReflection::is_free);
  const int sets = free > 0 ? std::lround((data.reflections.size() - missing) / free) : default_sets;
  if (greatest_flag == 0) greatest_flag = sets - 1;

  for (MergedReflection& reflection : data.reflections) {
    if (reflection.free_flag != no_flag) continue;
    const std::uint64_t key = orbit_key(reflection.hkl, lattice);
    const auto mate = old_flags.find(key);
    reflection.free_flag = mate != old_flags.end()
                               ? mate->second
                               : std::min(static_cast<int>(scramble(key) % sets), greatest_flag);
  }
  return missing;
}

}  // namespace harker
