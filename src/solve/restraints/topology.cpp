#include "solve/restraints/topology.hpp"

#include <gemmi/calculate.hpp>
#include <set>

#include "base/units.hpp"
#include "solve/restraints/glycosides.hpp"
#include "solve/restraints/held_geometry.hpp"
#include "solve/restraints/ncs.hpp"

namespace harker {
namespace {

/// Residues are joined if the atoms of the link are this close; or, if they are numbered in sequence, the
/// second.
constexpr double longest_link = 2.4;
constexpr double longest_link_in_sequence = 3.0;
/// Unbonded cysteines come no closer than 3.4 A.
constexpr double longest_disulfide = 3.0;
/// Far shorter than any contact between carbon and a polar atom.
constexpr double longest_glycoside = 2.0;

/// The sites of one residue.
struct Range {
  int begin = 0;
  int end = 0;
};

/// One conformer of a residue, or of two that are linked.
struct Conformer {
  Range first;
  Range second;
  char altloc = '\0';
};

/// Keeps the first restraint on each set of atoms.
void remove_repeats(std::vector<Restraint>& restraints) {
  std::ranges::stable_sort(restraints, {}, &Restraint::atoms);
  restraints.erase(std::ranges::unique(restraints, {}, &Restraint::atoms).begin(), restraints.end());
}

class Builder {
 public:
  Builder(const gemmi::Structure& model, Dictionary& dictionary)
      : model_(model), dictionary_(dictionary), sites_(covalent_sites(model)) {
    for (int i = 0; i < std::ssize(sites_); ++i) {
      if (i == 0 || sites_[i].residue != sites_[i - 1].residue) residues_.push_back({i, i});
      ++residues_.back().end;
      atoms_.push_back(scatterer_of(*sites_[i].atom));
      topology_.atoms.push_back({.altloc = sites_[i].atom->altloc});
    }
  }

  Topology build() {
    const NeighbourGrid grid(atoms_, model_.cell, *model_.find_spacegroup(), longest_disulfide);
    link_polymers();
    link_disulfides(grid);
    link_glycosides(grid);
    restrain_monomers();
    for (std::vector<Restraint>* list :
         {&topology_.bonds, &topology_.angles, &topology_.torsions, &topology_.chiralities})
      remove_repeats(*list);
    std::ranges::sort(topology_.planes, {}, &PlaneRestraint::atoms);
    topology_.planes.erase(std::ranges::unique(topology_.planes, {}, &PlaneRestraint::atoms).begin(),
                           topology_.planes.end());
    for (const Restraint& bond : topology_.bonds) {
      topology_.atoms[bond.atoms[0]].bonded.push_back(bond.atoms[1]);
      topology_.atoms[bond.atoms[1]].bonded.push_back(bond.atoms[0]);
    }
    hold_unknown_geometry(topology_, model_, sites_, grid);
    topology_.ncs_partners = ncs_partners(sites_);
    return std::move(topology_);
  }

 private:
  /// -1 if it is missing.
  [[nodiscard]] int find(const Conformer& conformer, std::string_view name) const {
    const bool in_second = name.starts_with('+');
    const Range range = in_second ? conformer.second : conformer.first;
    if (in_second) name.remove_prefix(1);
    for (int i = range.begin; i < range.end; ++i)
      if (sites_[i].atom->name == name && sites_[i].atom->altloc_matches(conformer.altloc)) return i;
    return -1;
  }

  [[nodiscard]] std::vector<Conformer> conformers(Range first, Range second = {}) const {
    std::vector<Conformer> result;
    for (const Range range : {first, second})
      for (int i = range.begin; i < range.end; ++i)
        if (const char altloc = sites_[i].atom->altloc;
            altloc != '\0' && std::ranges::count(result, altloc, &Conformer::altloc) == 0)
          result.push_back({first, second, altloc});
    if (result.empty()) result.push_back({first, second});
    return result;
  }

  [[nodiscard]] double distance(int a, int b) const {
    return a < 0 || b < 0 ? INFINITY : atoms_[a].position.dist(atoms_[b].position);
  }

  void apply(const Rule& rule, const Conformer& conformer) {
    if (rule.measure == Measure::Plane) {
      PlaneRestraint plane{{}, rule.sigma};
      for (const std::string& name : rule.atoms)
        if (const int atom = find(conformer, name); atom >= 0) plane.atoms.push_back(atom);
      if (plane.atoms.size() > 3) topology_.planes.push_back(std::move(plane));
      return;
    }
    Restraint restraint{{}, rule.value, rule.sigma, rule.period};
    const std::span atoms = std::span(restraint.atoms).first(rule.atoms.size());
    for (std::size_t i = 0; i < atoms.size(); ++i) atoms[i] = find(conformer, rule.atoms[i]);
    if (std::ranges::min(atoms) < 0) return;
    if (rule.measure != Measure::Chirality && atoms.front() > atoms.back()) std::ranges::reverse(atoms);
    const std::array lists{&topology_.bonds, &topology_.angles, &topology_.torsions, &topology_.chiralities};
    lists[static_cast<int>(rule.measure)]->push_back(restraint);
  }

  /// What was applied earlier prevails.
  void apply(const DictionaryEntry& entry, const Conformer& conformer) {
    for (const Rule& rule : entry.rules) apply(rule, conformer);
    for (const auto& [name, count] : entry.hydrogens)
      if (const int atom = find(conformer, name); atom >= 0 && topology_.atoms[atom].hydrogens < 0)
        topology_.atoms[atom].hydrogens = count;
  }

  /// A cis peptide is rare unless it precedes proline or the model lists it, so it takes more to believe in
  /// one.
  [[nodiscard]] bool is_cis(const Conformer& link, bool before_proline) const {
    const std::array atoms{find(link, "CA"), find(link, "C"), find(link, "+N"), find(link, "+CA")};
    if (atoms[0] < 0 || atoms[3] < 0) return false;
    const double omega =
        std::abs(gemmi::calculate_dihedral(atoms_[atoms[0]].position, atoms_[atoms[1]].position,
                                           atoms_[atoms[2]].position, atoms_[atoms[3]].position));
    const gemmi::const_CRA& site = sites_[atoms[0]];
    const bool listed = std::ranges::any_of(model_.cispeps, [&](const gemmi::CisPep& cis) {
      return cis.partner_c.chain_name == site.chain->name &&
             cis.partner_c.res_id.seqid == site.residue->seqid;
    });
    if (listed) return omega < radians(130);
    const double span = distance(atoms[0], atoms[3]);  // 2.9 A if cis, 3.8 A if trans
    return before_proline ? omega < radians(80) && span < 3.5 : omega < radians(45) && span < 3.2;
  }

  void link_in_chain(Range first, Range second) {
    const gemmi::Residue& before = *sites_[first.begin].residue;
    const gemmi::Residue& after = *sites_[second.begin].residue;
    const bool in_sequence = std::abs(after.seqid.num.value - before.seqid.num.value) <= 1 &&
                             before.entity_type == gemmi::EntityType::Polymer &&
                             after.entity_type == before.entity_type;
    const double limit = in_sequence ? longest_link_in_sequence : longest_link;
    for (const Conformer& link : conformers(first, second)) {
      if (distance(find(link, "C"), find(link, "+N")) < limit) {
        const bool proline =
            distance(find(link, "+N"), find(link, "+CD")) < longest_link || after.name == "PRO";
        apply(*dictionary_.find(proline ? "proline-peptide" : "peptide"), link);
        apply(*dictionary_.find(is_cis(link, proline) ? "cis" : "trans"), link);
      } else if (distance(find(link, "O3'"), find(link, "+P")) < limit) {
        apply(*dictionary_.find("phosphodiester"), link);
      }
    }
  }

  /// Alternative residues share a number, and each is joined to every residue of the next.
  void link_polymers() {
    const auto number = [&](std::size_t i) { return sites_[residues_[i].begin].residue->seqid; };
    for (std::size_t i = 0; i < residues_.size(); ++i) {
      for (std::size_t j = i + 1; j < residues_.size(); ++j) {
        if (sites_[residues_[j].begin].chain != sites_[residues_[i].begin].chain) break;
        if (number(j) != number(j - 1) && number(j - 1) != number(i)) break;
        if (number(j) != number(i)) link_in_chain(residues_[i], residues_[j]);
      }
    }
  }

  [[nodiscard]] bool is_cysteine_sulfur(int i) const {
    return sites_[i].atom->name == "SG" && sites_[i].residue->name == "CYS";
  }

  [[nodiscard]] Range residue_of(int atom) const {
    return *std::ranges::upper_bound(residues_, atom, {}, &Range::end);
  }

  void link_disulfides(const NeighbourGrid& grid) {
    for (int a = 0; a < std::ssize(sites_); ++a) {
      if (!is_cysteine_sulfur(a)) continue;
      for (const Neighbour& other : grid.near(atoms_[a].position, a)) {
        const int b = other.atom;
        if (!is_cysteine_sulfur(b) || !sites_[a].atom->same_conformer(*sites_[b].atom)) continue;
        if (sites_[a].residue == sites_[b].residue && other.image.is_identity()) continue;
        for (const Conformer& link : conformers(residue_of(a), residue_of(b))) {
          if (find(link, "SG") != a || find(link, "+SG") != b) continue;
          if (other.image.is_identity()) {
            apply(*dictionary_.find("disulfide"), link);
          } else {
            link_sulfurs_across_symmetry(link, other.image);
          }
        }
      }
    }
  }

  /// The angles become distances from each sulfur to the other's carbon.
  void link_sulfurs_across_symmetry(const Conformer& link, const Image& image) {
    for (const auto& [first, second, length, sigma] :
         {std::tuple{"SG", "+SG", 2.031F, 0.02F}, {"CB", "+SG", 3.03F, 0.04F}, {"SG", "+CB", 3.03F, 0.04F}}) {
      const PairRestraint pair{find(link, first), find(link, second), image, length, sigma};
      if (pair.a >= 0 && pair.b >= 0) topology_.links.push_back(pair);
    }
  }

  /// A pyranose that lacks its O1 is joined to the oxygen or amide nitrogen that has taken that atom's place.
  void link_glycosides(const NeighbourGrid& grid) {
    for (int a = 0; a < std::ssize(sites_); ++a) {
      const gemmi::Residue& sugar = *sites_[a].residue;
      if (sites_[a].atom->name != "C1" || sugar.find_atom("O1", '*') != nullptr ||
          !is_pyranose(dictionary_.find(sugar.name)))
        continue;
      for (const Neighbour& other : grid.near(atoms_[a].position)) {
        const gemmi::const_CRA& site = sites_[other.atom];
        if (other.distance > longest_glycoside || !other.image.is_identity() || site.residue == &sugar)
          continue;
        const std::optional<DictionaryEntry> entry =
            glycosidic_link(site.atom->name, dictionary_.find(site.residue->name));
        for (const Conformer& link : conformers(residue_of(a), residue_of(other.atom)))
          if (entry && find(link, "C1") == a && find(link, "+" + site.atom->name) == other.atom)
            apply(*entry, link);
      }
    }
  }

  void restrain_monomers() {
    std::set<std::string> held;
    for (const Range residue : residues_) {
      const std::string& name = sites_[residue.begin].residue->name;
      const DictionaryEntry* entry = dictionary_.find(name);
      if (entry == nullptr) {
        const bool is_ion = std::all_of(&sites_[residue.begin], &sites_[residue.end - 1] + 1,
                                        [&](const gemmi::const_CRA& site) {
                                          return site.atom->name == sites_[residue.begin].atom->name;
                                        });
        if (!is_ion) held.insert(name);
        for (int i = residue.begin; i < residue.end; ++i) topology_.atoms[i].hydrogens = -1;
        continue;
      }
      for (const Conformer& conformer : conformers(residue)) apply(*entry, conformer);
      for (int i = residue.begin; i < residue.end; ++i)
        if (topology_.atoms[i].hydrogens < 0) held.insert("atom " + sites_[i].atom->name + " of " + name);
    }
    topology_.held.assign(held.begin(), held.end());
  }

  const gemmi::Structure& model_;
  Dictionary& dictionary_;
  std::vector<gemmi::const_CRA> sites_;
  std::vector<Scatterer> atoms_;
  std::vector<Range> residues_;
  Topology topology_;
};

}  // namespace

std::vector<gemmi::const_CRA> covalent_sites(const gemmi::Structure& model) {
  std::vector<gemmi::const_CRA> sites;
  for (const gemmi::const_CRA site : model.first_model().all())
    if (!site.atom->is_hydrogen() && !site.residue->is_water()) sites.push_back(site);
  return sites;
}

Topology build_topology(const gemmi::Structure& model, Dictionary& dictionary) {
  return Builder(model, dictionary).build();
}

}  // namespace harker
