#include "solve/restraints/dictionary.hpp"

#include <gemmi/atof.hpp>
#include <gemmi/chemcomp.hpp>
#include <optional>

#include "base/units.hpp"
#include "solve/restraints/monomer_table.hpp"

namespace harker {
namespace {

DictionaryEntry parse_entry(std::string_view text) {
  static const std::map<std::string, Measure> keywords{{"bonds", Measure::Bond},
                                                       {"angles", Measure::Angle},
                                                       {"torsions", Measure::Torsion},
                                                       {"centres", Measure::Chirality},
                                                       {"planes", Measure::Plane}};
  const std::vector<std::string> words = gemmi::split_str_multi(std::string(text), " \n");
  DictionaryEntry entry;
  std::optional<Measure> measure;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const auto number = [&] { return gemmi::fast_atof((++word)->c_str()); };
    if (keywords.contains(*word)) {
      measure = keywords.at(*word);
    } else if (measure) {
      Rule rule{*measure, gemmi::split_str(*word, '-')};
      const double unit = measure == Measure::Angle || measure == Measure::Torsion ? radians(1) : 1;
      if (measure != Measure::Plane) rule.value = static_cast<float>(unit * number());
      rule.sigma = measure == Measure::Plane       ? plane_sigma
                   : measure == Measure::Chirality ? chirality_sigma
                                                   : static_cast<float>(unit * number());
      if (measure == Measure::Torsion || measure == Measure::Chirality)
        rule.period = static_cast<int>(number());
      entry.rules.push_back(std::move(rule));
    } else if (*word != "atoms") {
      const std::size_t slash = word->find('/');
      entry.hydrogens[word->substr(0, slash)] = slash == std::string::npos ? 0 : word->back() - '0';
    }
  }
  return entry;
}

/// Dictionaries list a torsion for every bond. Only those of side chains and of conjugated bonds have a few
/// sharp optima; the others describe the one conformer that the dictionary was made from.
bool is_general(const gemmi::Restraints::Torsion& torsion, const gemmi::ChemComp& monomer) {
  if (torsion.period > 3 || monomer.group == gemmi::ChemComp::Group::PPeptide) return false;
  return torsion.label.starts_with("sp2_sp2") || (torsion.label.starts_with("chi") && torsion.label != "chi");
}

/// NaN if the dictionary lacks a bond or an angle around the centre.
double chiral_volume(const gemmi::Restraints& restraints, const gemmi::Restraints::Chirality& centre) {
  try {
    return (centre.sign == gemmi::ChiralityType::Negative ? -1 : 1) * restraints.chiral_abs_volume(centre);
  } catch (const std::runtime_error&) {
    return NAN;
  }
}

}  // namespace

const DictionaryEntry* Dictionary::find(const std::string& name) {
  if (const auto known = entries_.find(name); known != entries_.end()) return &known->second;
  const std::string heading = "\n=" + name + " ";
  const std::size_t start = monomer_table.find(heading);
  if (start == std::string_view::npos) return nullptr;
  const std::string_view rest = monomer_table.substr(start + heading.size());
  return &(entries_[name] = parse_entry(rest.substr(0, rest.find("\n="))));
}

void Dictionary::add(const gemmi::ChemComp& monomer) {
  using AtomIds = std::vector<gemmi::Restraints::AtomId>;
  DictionaryEntry entry;
  for (const gemmi::ChemComp::Atom& atom : monomer.atoms)
    if (!atom.is_hydrogen()) entry.hydrogens[atom.id] = 0;
  const auto add_rule = [&](Measure measure, const AtomIds& ids, double value, double sigma, int period = 1) {
    Rule rule{measure, {}, static_cast<float>(value), static_cast<float>(sigma), std::max(1, period)};
    for (const gemmi::Restraints::AtomId& id : ids)
      if (entry.hydrogens.contains(id.atom)) rule.atoms.push_back(id.atom);
    const std::size_t needed = measure == Measure::Plane ? 4 : ids.size();
    if (rule.atoms.size() >= needed && std::isfinite(value) && sigma > 0)
      entry.rules.push_back(std::move(rule));
  };
  const gemmi::Restraints& all = monomer.rt;
  for (const auto& bond : all.bonds) {
    add_rule(Measure::Bond, {bond.id1, bond.id2}, bond.value, bond.esd);
    const bool first_is_heavy = entry.hydrogens.contains(bond.id1.atom);
    if (first_is_heavy != entry.hydrogens.contains(bond.id2.atom))
      ++entry.hydrogens[(first_is_heavy ? bond.id1 : bond.id2).atom];
  }
  for (const auto& angle : all.angles)
    add_rule(Measure::Angle, {angle.id1, angle.id2, angle.id3}, angle.radians(), radians(angle.esd));
  for (const auto& torsion : all.torsions)
    if (is_general(torsion, monomer))
      add_rule(Measure::Torsion, {torsion.id1, torsion.id2, torsion.id3, torsion.id4}, radians(torsion.value),
               radians(torsion.esd), torsion.period);
  for (const auto& centre : all.chirs)
    add_rule(Measure::Chirality, {centre.id_ctr, centre.id1, centre.id2, centre.id3},
             chiral_volume(all, centre), chirality_sigma, centre.sign == gemmi::ChiralityType::Both ? 2 : 1);
  for (const auto& plane : all.planes) add_rule(Measure::Plane, plane.ids, 0, plane.esd);
  entries_[monomer.name] = std::move(entry);
}

}  // namespace harker
