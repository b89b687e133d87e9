#include "solve/restraints/glycosides.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace harker {
namespace {

std::vector<std::string> bonded_to(const std::string& atom, const DictionaryEntry& entry) {
  std::vector<std::string> others;
  for (const Rule& rule : entry.rules)
    if (rule.measure == Measure::Bond && (rule.atoms[0] == atom || rule.atoms[1] == atom))
      others.push_back(rule.atoms[rule.atoms[0] == atom ? 1 : 0]);
  std::ranges::sort(others);
  return others;
}

Rule in_degrees(Measure measure, std::vector<std::string> atoms, double value, double sigma, int period = 1) {
  return {measure, std::move(atoms), static_cast<float>(radians(value)), static_cast<float>(radians(sigma)),
          period};
}

}  // namespace

bool is_pyranose(const DictionaryEntry* entry) {
  using Names = std::vector<std::string>;
  return entry != nullptr && bonded_to("C1", *entry) == Names{"C2", "O1", "O5"} &&
         bonded_to("O5", *entry) == Names{"C1", "C5"};
}

// The values are those of the links BETA1-4 and pyr-ASN in the CCP4 monomer library.
std::optional<DictionaryEntry> glycosidic_link(const std::string& bridge, const DictionaryEntry* second) {
  const bool amide = bridge == "ND2";
  if (second == nullptr || !(amide || bridge.starts_with('O'))) return std::nullopt;
  const std::vector<std::string> bonded = bonded_to(bridge, *second);
  if (bonded.size() != 1 || !bonded.front().starts_with('C')) return std::nullopt;
  const std::string atom = "+" + bridge;
  const std::string carbon = "+" + bonded.front();
  constexpr float anomeric_volume = 2.3F;
  DictionaryEntry link{
      {{atom, amide ? 1 : 0}},
      {{Measure::Bond, {"C1", atom}, amide ? 1.432F : 1.393F, 0.01F},
       in_degrees(Measure::Angle, {"C1", atom, carbon}, amide ? 122.6 : 117.7, amide ? 1.5 : 3),
       in_degrees(Measure::Angle, {"C2", "C1", atom}, amide ? 110.9 : 108.4, 3),
       in_degrees(Measure::Angle, {"O5", "C1", atom}, amide ? 108.9 : 110.5, 3),
       {Measure::Chirality, {"C1", "O5", atom, "C2"}, anomeric_volume, chirality_sigma, 2}}};
  if (amide) link.rules.push_back(in_degrees(Measure::Torsion, {"C1", atom, carbon, "+CB"}, 180, 5, 2));
  return link;
}

}  // namespace harker
