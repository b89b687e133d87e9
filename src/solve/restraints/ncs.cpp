#include "solve/restraints/ncs.hpp"

#include <algorithm>

#include <gemmi/seqalign.hpp>

namespace harker {
namespace {

constexpr std::size_t least_residues = 8;
/// Of the shorter chain's residues.
constexpr double least_identity = 0.9;

struct Polymer {
  std::vector<std::string> names;
  std::vector<int> starts;  ///< each residue's first site, and then the end of the last
};

std::vector<Polymer> polymers_of(std::span<const gemmi::const_CRA> sites) {
  std::vector<Polymer> polymers;
  const gemmi::Chain* chain = nullptr;
  for (int i = 0; i < std::ssize(sites); ++i) {
    if (sites[i].residue->entity_type != gemmi::EntityType::Polymer) continue;
    if (std::exchange(chain, sites[i].chain) != sites[i].chain) polymers.push_back({{}, {i}});
    Polymer& polymer = polymers.back();
    if (polymer.names.empty() || sites[i].residue != sites[i - 1].residue) {
      polymer.names.push_back(sites[i].residue->name);
      polymer.starts.push_back(i);
    }
    polymer.starts.back() = i + 1;
  }
  std::erase_if(polymers, [](const Polymer& polymer) { return polymer.names.size() < least_residues; });
  return polymers;
}

/// Pairs of residues of the same name, or none if the chains are not copies.
std::vector<std::pair<int, int>> matching_residues(const Polymer& a, const Polymer& b) {
  std::vector<std::pair<int, int>> pairs;
  if (a.names == b.names) {
    for (int i = 0; i < std::ssize(a.names); ++i) pairs.emplace_back(i, i);
    return pairs;
  }
  const auto [shorter, longer] = std::minmax({a.names.size(), b.names.size()});
  if (2 * shorter < longer) return {};
  int i = 0;
  int j = 0;
  for (const auto item : gemmi::align_string_sequences(a.names, b.names, {}, nullptr).cigar) {
    for (std::uint32_t n = 0; n < item.len(); ++n) {
      if (item.op() == 'M' && a.names[i] == b.names[j]) pairs.emplace_back(i, j);
      i += item.op() == 'D' ? 0 : 1;
      j += item.op() == 'I' ? 0 : 1;
    }
  }
  if (pairs.size() < least_identity * shorter) pairs.clear();
  return pairs;
}

}  // namespace

std::vector<int> ncs_partners(std::span<const gemmi::const_CRA> sites) {
  std::vector<int> partners(sites.size(), -1);
  const auto pair_up = [&](const Polymer& a, const Polymer& b) {
    const std::vector<std::pair<int, int>> residues = matching_residues(a, b);
    for (const auto& [first, second] : residues)
      for (int i = a.starts[first]; i < a.starts[first + 1]; ++i)
        for (int j = b.starts[second]; j < b.starts[second + 1]; ++j)
          if (sites[i].atom->name == sites[j].atom->name && !sites[i].atom->has_altloc() &&
              !sites[j].atom->has_altloc())
            partners[i] = j;
    return !residues.empty();
  };
  const std::vector<Polymer> polymers = polymers_of(sites);
  std::vector<std::vector<const Polymer*>> families;
  for (const Polymer& polymer : polymers) {
    const auto family =
        std::ranges::find_if(families, [&](const auto& copies) { return pair_up(*copies.back(), polymer); });
    (family != families.end() ? *family : families.emplace_back()).push_back(&polymer);
  }
  for (const std::vector<const Polymer*>& copies : families)
    if (copies.size() > 2) pair_up(*copies.back(), *copies.front());
  return partners;
}

}  // namespace harker
