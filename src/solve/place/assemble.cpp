#include "solve/place/assemble.hpp"

#include <algorithm>
#include <gemmi/assembly.hpp>
#include <gemmi/modify.hpp>
#include <gemmi/polyheur.hpp>
#include <map>

#include "solve/place/packing.hpp"

namespace harker::place {
namespace {

/// A chain of the result, and the chain of a model that it copies.
struct Strand {
  std::string name;

  std::size_t chain = 0;
  int find = 0;
  std::map<std::size_t, gemmi::Residue> residues;
};

}  // namespace

gemmi::Transform motion_to(const Body& body, const Pose& pose) {
  const Matrix3 rotation = pose.rotation * body.axes.transpose();
  return {to_gemmi_matrix(rotation), to_gemmi_vector(pose.centre - rotation * body.centre)};
}

Assembled assemble(const Problem& problem, const std::vector<SearchModel>& models, const Solution& solution,
                   gemmi::Structure fixed) {
  Assembled result{std::move(fixed), std::vector<std::string>(solution.copies.size())};
  result.structure.models.resize(1, gemmi::Model(1));
  gemmi::Model& model = result.structure.first_model();
  std::vector<Strand> strands;
  gemmi::ChainNameGenerator names(model, gemmi::HowToNameCopiedChain::Short);
  for (std::size_t i = first_of_find(solution, 0); i < solution.copies.size(); ++i) {
    const Copy& copy = solution.copies[i];
    const Body& body = problem.bodies[copy.body];
    const std::vector<gemmi::Chain>& source = models[body.model].structure.first_model().chains;
    std::map<std::size_t, std::map<std::size_t, gemmi::Residue>> pieces;
    const std::vector<bool> clashes = clashing_residues(problem, solution, i);
    result.trimmed += std::ranges::count(clashes, true);
    for (std::size_t j = 0; j < body.residues.size(); ++j) {
      if (clashes[j]) continue;
      const auto [chain, index] = body.residues[j];
      gemmi::Residue& residue = pieces[chain][index] = source[chain].residues[index];
      gemmi::transform_pos_and_adp(residue, motion_to(body, copy.pose));
      residue.subchain.clear();
      residue.entity_id.clear();
      residue.label_seq = {};
    }
    std::string& chains = result.chains[i];
    for (auto& [chain, residues] : pieces) {
      auto home = std::ranges::find_if(
          strands, [&](const Strand& strand) { return strand.find == copy.find && strand.chain == chain; });
      if (home == strands.end()) {
        const std::string& old = source[chain].name;
        home = strands.insert(
            home, {names.make_short_name(old.empty() || old.size() > 2 ? "A" : old), chain, copy.find});
      }
      home->residues.merge(residues);
      chains += (chains.empty() ? "" : "+") + home->name;
    }
  }

  for (Strand& strand : strands) {
    gemmi::Chain& chain = model.chains.emplace_back(strand.name);
    for (auto& [index, residue] : strand.residues) chain.residues.push_back(std::move(residue));
  }
  result.structure.name = "placed";
  gemmi::setup_entities(result.structure);
  return result;
}

}  // namespace harker::place
