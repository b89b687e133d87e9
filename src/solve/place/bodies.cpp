#include "solve/place/bodies.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <gemmi/qcp.hpp>
#include <map>
#include <numeric>

#include "base/units.hpp"
#include "solve/place/domains.hpp"

namespace harker::place {
namespace {

using Residues = std::vector<ResidueIndex>;

bool is_nucleotide(const gemmi::Residue& residue) { return residue.find_atom("C4'", '*') != nullptr; }

/// The B that an atom is searched with. Homologues, and crystal forms, differ most where an atom is exposed
/// or far out on a side chain, so such atoms are blurred (Bunkoczi and Read 2011, Acta Cryst. D67, 303).
float search_b(const gemmi::Atom& atom, const gemmi::Residue& residue, double burial, double median_b) {
  constexpr double own_share = 0.7;  // of the model's own B, which belongs to another crystal
  constexpr double when_exposed = 130;
  constexpr double on_side_chain = 45;
  const double exposure = std::max(0.0, 1 - burial);
  const bool beyond_beta = atom.name.size() > 1 &&
                           std::string_view("GDEZH").find(atom.name[1]) != std::string_view::npos &&
                           !is_nucleotide(residue);
  constexpr double least = -20;
  constexpr double most = 80;
  return static_cast<float>(own_share * (std::clamp(atom.b_iso - median_b, least, most) - least) +
                            when_exposed * std::pow(exposure, 3) +
                            (beyond_beta ? on_side_chain * exposure : 0));
}

/// The residues of a model, each with the atoms that stand for it in a search.
class Pieces {
 public:
  explicit Pieces(const SearchModel& model) : chains_(model.structure.first_model().chains) {
    for (std::size_t chain = 0; chain < chains_.size(); ++chain)
      for (std::size_t residue = 0; residue < chains_[chain].residues.size(); ++residue)
        all_.push_back({chain, residue});
    for (const gemmi::Chain& chain : chains_) {
      atoms_.emplace_back(chain.residues.size());
      burials_.emplace_back(chain.residues.size());
    }
    for (const gemmi::Model& member : model.structure.models) add_atoms(member);
  }

  [[nodiscard]] const Residues& all() const { return all_; }
  [[nodiscard]] const gemmi::Residue& operator[](ResidueIndex i) const {
    return chains_[i.chain].residues[i.residue];
  }

  [[nodiscard]] std::vector<Vector3> anchors(const Residues& residues) const {
    std::vector<Vector3> result;
    for (const ResidueIndex i : residues) result.push_back(to_eigen(anchor_of((*this)[i])));
    return result;
  }

  [[nodiscard]] Body body(const Residues& residues, Body::Level level) const {
    Body body{
        .name = name_of(residues, level), .level = level, .residues = residues, .anchors = anchors(residues)};
    for (const ResidueIndex i : residues) {
      const std::vector<Scatterer>& atoms = atoms_[i.chain][i.residue];
      body.atoms.insert(body.atoms.end(), atoms.begin(), atoms.end());
      body.volume += is_nucleotide((*this)[i]) ? nucleotide_volume : amino_acid_volume;
      if (burials_[i.chain][i.residue] < loose_burial_) continue;
      body.trace.push_back(to_eigen(anchor_of((*this)[i])));
      if (const gemmi::Atom* base = (*this)[i].find_atom("C2", '*'))
        body.trace.push_back(to_eigen(base->pos));
    }
    if (body.trace.empty()) body.trace = body.anchors;
    move_to_principal_axes(body);
    return body;
  }

 private:
  /// The residues of an ensemble's later members count to the nearest of the first.
  void add_atoms(const gemmi::Model& member) {
    std::vector<const gemmi::Residue*> residues;
    std::vector<float> b;
    for (const gemmi::Chain& chain : member.chains)
      for (const gemmi::Residue& residue : chain.residues) residues.push_back(&residue);
    for (const gemmi::const_CRA site : member.all()) b.push_back(site.atom->b_iso);
    std::ranges::nth_element(b, b.begin() + b.size() / 2);
    const std::vector<double> burial = burials(residues);
    const bool is_first = &member.chains == &chains_;
    constexpr double loose_share = 0.55;
    if (is_first)
      loose_burial_ = loose_share * std::accumulate(burial.begin(), burial.end(), 0.0) / burial.size();
    auto next = burial.begin();
    for (std::size_t i = 0; i < residues.size(); ++i) {
      const auto distance = [&](ResidueIndex other) {
        return anchor_of((*this)[other]).dist_sq(anchor_of(*residues[i]));
      };
      const ResidueIndex home = is_first ? all_[i] : *std::ranges::min_element(all_, {}, distance);
      if (is_first) burials_[home.chain][home.residue] = *next;
      for (const gemmi::Atom& atom : residues[i]->atoms)
        atoms_[home.chain][home.residue].push_back(
            {atom.pos, atom.element.elem, 1, search_b(atom, *residues[i], *next++, b[b.size() / 2])});
    }
  }

  [[nodiscard]] std::string name_of(const Residues& residues, Body::Level level) const {
    std::vector<std::string> runs;
    const auto is_break = [&](ResidueIndex a, ResidueIndex b) {
      return a.chain != b.chain || a.residue + 1 != b.residue;
    };
    for (auto first = residues.begin(); first != residues.end();) {
      const auto last = std::min(std::adjacent_find(first, residues.end(), is_break), residues.end() - 1);
      runs.push_back(chains_[first->chain].name);
      if (level == Body::Level::Domain)
        runs.back() += fmt::format("/{}-{}", (*this)[*first].seqid.str(), (*this)[*last].seqid.str());
      first = last + 1;
    }
    return fmt::format("{}", fmt::join(runs, "+"));
  }

  const std::vector<gemmi::Chain>& chains_;
  Residues all_;
  std::vector<std::vector<std::vector<Scatterer>>> atoms_;
  std::vector<std::vector<double>> burials_;
  double loose_burial_ =
      0;  ///< a tail or loop below this may lie anywhere in the crystal, so its clashes do not count
};

/// Anchors nearer than this touch, in A.
double contact_distance(const gemmi::Residue& residue) { return is_nucleotide(residue) ? 16 : 9; }

/// Chains, where each that is too short to fold alone has joined the one it touches most.
std::vector<Residues> molecules_of(const Pieces& pieces) {
  constexpr std::size_t least_atoms = 300;
  std::vector<Residues> molecules(pieces.all().back().chain + 1);
  for (const ResidueIndex i : pieces.all()) molecules[i.chain].push_back(i);
  const auto atom_count = [&](const Residues& residues) {
    std::size_t count = 0;
    for (const ResidueIndex i : residues) count += pieces[i].atoms.size();
    return count;
  };
  while (molecules.size() > 1) {
    const auto smallest = std::ranges::min_element(molecules, {}, atom_count);
    if (atom_count(*smallest) >= least_atoms) break;
    const Residues loose = std::move(*smallest);
    molecules.erase(smallest);
    const std::vector<Vector3> own = pieces.anchors(loose);
    Residues& host = *std::ranges::max_element(molecules, {}, [&](const Residues& other) {
      double closeness = 0;
      for (const Vector3& point : pieces.anchors(other))
        for (const Vector3& anchor : own)
          closeness +=
              1 / (1 + std::pow((point - anchor).norm() / contact_distance(pieces[loose.front()]), 6));
      return closeness;
    });
    host.insert(host.end(), loose.begin(), loose.end());
  }
  return molecules;
}

/// Whether most residues have the same number and name in both, and superpose closely.
bool are_alike(const Pieces& pieces, const Residues& a, const Residues& b) {
  constexpr double most_rmsd = 1.5;
  constexpr double least_share = 0.8;
  std::multimap<int, const gemmi::Residue*> by_number;
  for (const ResidueIndex i : a) by_number.emplace(pieces[i].seqid.num.value, &pieces[i]);
  std::vector<gemmi::Position> first;
  std::vector<gemmi::Position> second;
  for (const ResidueIndex i : b) {
    const auto [begin, end] = by_number.equal_range(pieces[i].seqid.num.value);
    const auto twin =
        std::find_if(begin, end, [&](const auto& entry) { return entry.second->name == pieces[i].name; });
    if (twin == end) continue;
    first.push_back(anchor_of(*twin->second));
    second.push_back(anchor_of(pieces[i]));
  }
  return first.size() >= least_share * static_cast<double>(std::max(a.size(), b.size())) &&
         gemmi::superpose_positions(first.data(), second.data(), first.size(), nullptr).rmsd < most_rmsd;
}

void add_domains(const Pieces& pieces, std::size_t parent, int depth, std::vector<Body>& bodies) {
  const Residues residues = bodies[parent].residues;
  const std::optional<Stretch> stretch =
      loosest_stretch(pieces.anchors(residues), contact_distance(pieces[residues.front()]));
  if (!stretch) return;
  std::array<Residues, 2> sides;
  for (std::size_t i = 0; i < residues.size(); ++i)
    sides[i >= stretch->begin && i < stretch->end ? 0 : 1].push_back(residues[i]);
  for (const Residues& side : sides) {
    bodies[parent].parts.push_back(bodies.size());
    bodies.push_back(pieces.body(side, Body::Level::Domain));
    bodies.back().repeats_another = bodies[parent].repeats_another;
    if (depth > 1) add_domains(pieces, bodies.size() - 1, depth - 1, bodies);
  }
}

}  // namespace

void add_bodies(const SearchModel& model, std::size_t model_index, std::vector<Body>& bodies) {
  constexpr int domain_depth = 2;  // at most four domains in a molecule
  const Pieces pieces(model);
  const std::vector<Residues> molecules = molecules_of(pieces);
  const std::size_t whole = bodies.size();
  if (molecules.size() > 1) bodies.push_back(pieces.body(pieces.all(), Body::Level::Assembly));
  for (auto molecule = molecules.begin(); molecule != molecules.end(); ++molecule) {
    if (molecules.size() > 1) bodies[whole].parts.push_back(bodies.size());
    bodies.push_back(pieces.body(*molecule, Body::Level::Molecule));
    bodies.back().repeats_another = std::any_of(molecules.begin(), molecule, [&](const Residues& earlier) {
      return are_alike(pieces, earlier, *molecule);
    });
    add_domains(pieces, bodies.size() - 1, domain_depth, bodies);
  }
  for (std::size_t i = whole; i < bodies.size(); ++i) {
    bodies[i].model = model_index;
    for (const std::size_t part : bodies[i].parts) bodies[part].parent = i;
  }
}

Body whole_body(const SearchModel& model) {
  const Pieces pieces(model);
  return pieces.body(pieces.all(), Body::Level::Assembly);
}

}  // namespace harker::place
