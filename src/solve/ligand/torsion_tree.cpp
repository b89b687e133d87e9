#include "solve/ligand/torsion_tree.hpp"

#include <algorithm>

namespace harker {
namespace {

class TreeBuilder {
 public:
  TreeBuilder(const Molecule& molecule, int root) : molecule_(molecule), places_(molecule.size(), -1) {
    list(root);
    const std::vector<Molecule::Joint> exits = list_part(root);
    // Atoms that no bond leads to ride on the anchor.
    for (int atom = 0; atom < molecule.size(); ++atom)
      if (!is_reachable(root, atom)) list(atom);
    tree.anchor_end = listed();
    add_branches(exits);
  }

  TorsionTree tree;

 private:
  [[nodiscard]] int listed() const { return static_cast<int>(tree.order.size()); }
  [[nodiscard]] bool is_reachable(int from, int to) const {
    return from == to || std::ranges::any_of(molecule_.topology.atoms[to].bonded, [&](int next) {
             return molecule_.bonds_apart(from, next) < molecule_.bonds_apart(from, to);
           });
  }
  void list(int atom) {
    places_[atom] = listed();
    tree.order.push_back(atom);
  }

  /// Lists the rigid part around a listed atom, and the far ends of its joints, which it returns.
  std::vector<Molecule::Joint> list_part(int start) {
    std::vector<Molecule::Joint> exits;
    for (std::vector<int> waiting{start}; !waiting.empty();) {
      const int atom = waiting.back();
      waiting.pop_back();
      for (const int other : molecule_.topology.atoms[atom].bonded) {
        if (places_[other] >= 0) continue;
        list(other);
        const auto joint = std::ranges::find_if(molecule_.joints, [&](const Molecule::Joint& each) {
          return std::minmax(each.a, each.b) == std::minmax(atom, other);
        });
        if (joint == molecule_.joints.end())
          waiting.push_back(other);
        else
          exits.push_back({atom, other, joint->flat});
      }
    }
    return exits;
  }

  void add_branches(const std::vector<Molecule::Joint>& joints) {
    for (const auto& [a, b, flat] : joints) {
      const std::size_t number = tree.branches.size();
      tree.branches.push_back({{places_[a], places_[b], flat}, listed()});
      const std::vector<Molecule::Joint> exits = list_part(b);
      tree.branches[number].fixed_end = listed();
      add_branches(exits);
      tree.branches[number].end = listed();
    }
  }

  const Molecule& molecule_;
  std::vector<int> places_;
};

}  // namespace

std::vector<TorsionTree> torsion_trees(const Molecule& molecule) {
  // Every rigid part lies beyond one of the joints, seen from any other.
  std::vector<TorsionTree> trees{TreeBuilder(molecule, 0).tree};
  const TorsionTree first = trees.front();
  for (const TorsionTree::Branch& branch : first.branches)
    trees.push_back(TreeBuilder(molecule, first.order[branch.joint.b]).tree);
  std::ranges::stable_sort(trees, std::greater{}, &TorsionTree::anchor_end);
  return trees;
}

}  // namespace harker
