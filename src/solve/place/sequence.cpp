#include "solve/place/sequence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <gemmi/modify.hpp>
#include <gemmi/qcp.hpp>
#include <gemmi/resinfo.hpp>
#include <gemmi/seqalign.hpp>

#include "base/units.hpp"
#include "solve/place/body.hpp"

namespace harker::place {
namespace {

using Names = std::vector<std::string>;

bool is_protein(const gemmi::Chain& chain) {
  return gemmi::find_tabulated_residue(chain.residues[chain.residues.size() / 2].name).is_amino_acid();
}

Names amino_acids(const std::string& letters) {
  Names names;
  for (const char letter : letters) {
    const char* name = std::isalpha(static_cast<unsigned char>(letter))
                           ? gemmi::expand_one_letter(letter, gemmi::ResidueKind::AA)
                           : nullptr;
    names.emplace_back(name != nullptr ? name : "UNK");
  }
  return names;
}

/// Modified amino acids count as their parents.
Names sequence_of(const gemmi::Chain& chain) {
  if (!is_protein(chain)) return chain.whole().extract_sequence();
  std::string letters;
  for (const gemmi::Residue& residue : chain.residues)
    letters += gemmi::find_tabulated_residue(residue.name).one_letter_code;
  return amino_acids(letters);
}

gemmi::AlignmentResult align(const Names& target, const gemmi::Chain& chain) {
  return gemmi::align_string_sequences(target, sequence_of(chain), {},
                                       is_protein(chain) ? gemmi::AlignmentScoring::blosum62() : nullptr);
}

// Unrelated proteins of one length reach about 20% when aligned, and unrelated nucleic acids 50%.
constexpr double related_proteins = 0.24;
constexpr double related_nucleic_acids = 0.7;

void mutate(gemmi::Residue& residue, const std::string& name) {
  const bool shares_gamma =
      residue.name != "PRO" &&
      std::string_view("GLY ALA SER CYS THR VAL ILE PRO UNK").find(name) == std::string_view::npos;
  std::erase_if(residue.atoms, [&](const gemmi::Atom& atom) {
    if (atom.name == "CB") return name == "GLY";
    if (atom.name == "CG") return !shares_gamma;
    return atom.name != "N" && atom.name != "CA" && atom.name != "C" && atom.name != "O";
  });
  residue.name = name;
  residue.het_flag = 'A';
}

struct Match {
  std::size_t in_target;
  std::size_t in_chain;
};

std::vector<Match> matches_of(const gemmi::AlignmentResult& alignment) {
  std::vector<Match> matches;
  Match next{0, 0};
  for (const gemmi::AlignmentResult::Item item : alignment.cigar) {
    for (std::size_t i = 0; i < item.len() && item.op() == 'M'; ++i)
      matches.push_back({next.in_target + i, next.in_chain + i});
    if (item.op() != 'D') next.in_target += item.len();
    if (item.op() != 'I') next.in_chain += item.len();
  }
  return matches;
}

struct Pruned {
  std::string note;
  std::optional<double> identity;  ///< nothing if the chain matches no sequence
};

Pruned prune(gemmi::Chain& chain, const std::vector<Names>& targets) {
  const Names& target =
      *std::ranges::max_element(targets, {}, [&](const Names& names) { return align(names, chain).score; });
  const gemmi::AlignmentResult alignment = align(target, chain);
  const double identity = 1.0 * alignment.match_count / std::min(target.size(), chain.residues.size());
  if (identity < related_proteins)
    return {fmt::format("chain {} matches no sequence and is kept as it is", chain.name)};
  const Names own = sequence_of(chain);
  std::vector<gemmi::Residue> kept;
  for (const auto [in_target, in_chain] : matches_of(alignment)) {
    gemmi::Residue residue = chain.residues[in_chain];
    if (own[in_chain] != target[in_target]) mutate(residue, target[in_target]);
    residue.seqid = {static_cast<int>(in_target + 1), ' '};
    if (!residue.atoms.empty()) kept.push_back(std::move(residue));
  }
  const std::size_t dropped = chain.residues.size() - kept.size();
  chain.residues = std::move(kept);
  return {fmt::format("pruned chain {} to a sequence of {:.0f}% identity, dropping {} residues", chain.name,
                      100 * identity, dropped),
          identity};
}

const gemmi::Chain& longest_chain(const SearchModel& model) {
  return *std::ranges::max_element(model.structure.first_model().chains, {},
                                   [](const gemmi::Chain& chain) { return chain.residues.size(); });
}

}  // namespace

bool sequences_match(const SearchModel& a, const SearchModel& b) {
  const Names first = sequence_of(longest_chain(a));
  const gemmi::Chain& second = longest_chain(b);
  return align(first, second).match_count >= (is_protein(second) ? related_proteins : related_nucleic_acids) *
                                                 std::max(first.size(), second.residues.size());
}

bool add_to_ensemble(SearchModel& model, const SearchModel& other) {
  constexpr double core = 2;  // A
  constexpr int rounds = 5;
  const gemmi::Chain& target = longest_chain(model);
  gemmi::Chain chain = longest_chain(other);
  std::vector<gemmi::Position> fixed;
  std::vector<gemmi::Position> moving;
  for (const auto [in_target, in_chain] : matches_of(align(sequence_of(target), chain))) {
    fixed.push_back(anchor_of(target.residues[in_target]));
    moving.push_back(anchor_of(chain.residues[in_chain]));
  }
  if (model.structure.first_model().chains.size() > 1 || fixed.empty()) return false;
  std::vector<double> weights(fixed.size(), 1);
  gemmi::Transform motion;
  for (int round = 0; round < rounds; ++round) {
    motion = gemmi::superpose_positions(fixed.data(), moving.data(), fixed.size(), weights.data()).transform;
    for (std::size_t i = 0; i < fixed.size(); ++i)
      weights[i] = 1 / (1 + square(motion.apply(moving[i]).dist_sq(fixed[i]) / square(core)));
  }
  if (2 * std::ranges::count_if(weights, [](double weight) { return weight > 0.5; }) <
      std::ssize(target.residues))
    return false;
  gemmi::transform_pos_and_adp(chain, motion);
  model.structure.models.emplace_back(static_cast<int>(model.structure.models.size()) + 1)
      .chains.push_back(std::move(chain));
  return true;
}

void prune_to_sequences(SearchModel& model, const std::vector<std::string>& sequences) {
  if (sequences.empty()) return;
  std::vector<Names> targets(sequences.size());
  std::ranges::transform(sequences, targets.begin(), amino_acids);
  double identical = 0;
  double residues = 0;
  bool all_match = true;
  for (gemmi::Model& member : model.structure.models) {
    for (gemmi::Chain& chain : member.chains) {
      Pruned pruned = is_protein(chain) ? prune(chain, targets) : Pruned{};
      all_match &= pruned.identity.has_value();
      identical += pruned.identity.value_or(0) * static_cast<double>(chain.residues.size());
      residues += static_cast<double>(chain.residues.size());
      if (&member == &model.structure.first_model() && !pruned.note.empty())
        model.notes.push_back(std::move(pruned.note));
    }
  }
  if (all_match) model.identity = identical / residues;
  if (const std::optional<double> rmsd = expected_rmsd(model))
    model.notes.push_back(fmt::format("an error of {:.2f} A is expected", *rmsd));
}

std::optional<double> expected_rmsd(const SearchModel& model) {
  if (!model.identity || model.is_predicted) return std::nullopt;
  // Oeffner et al. 2013, Acta Cryst. D69, 2209.
  return 0.0569 * std::cbrt(173.0 + static_cast<double>(longest_chain(model).residues.size())) *
         std::exp(1.52 * (1 - *model.identity));
}

double likeliest_occupancy(const std::vector<std::string>& sequences, double asu_volume) {
  double one_set = 0;
  for (const std::string& sequence : sequences)
    one_set += amino_acid_volume * static_cast<double>(sequence.size()) / asu_volume;
  return std::min(most_occupancy, one_set * std::max(1.0, std::round(usual_occupancy / one_set)));
}

}  // namespace harker::place
