#pragma once

#include <map>
#include <string>
#include <vector>

namespace gemmi {
struct ChemComp;
}

namespace harker {

enum class Measure { Bond, Angle, Torsion, Chirality, Plane };

/// Of a chiral volume, in A^3, and of an atom's distance from a plane.
inline constexpr float chirality_sigma = 0.2F;
inline constexpr float plane_sigma = 0.02F;

/// A restraint between named atoms.
struct Rule {
  Measure measure = Measure::Bond;
  std::vector<std::string> atoms;  ///< in a link, those of the second residue start with +
  float value = 0;                 ///< A, radians or A^3
  float sigma = 0;
  int period = 1;  ///< of a torsion; 2 for a chiral volume that may have either sign
};

/// What a monomer or a link should look like. A link's rules and counts replace those of its monomers.
struct DictionaryEntry {
  std::map<std::string, int, std::less<>> hydrogens;  ///< on each of the other atoms
  std::vector<Rule> rules;
};

/// The built-in monomers and links, and any that the user adds.
class Dictionary {
 public:
  /// Null if there is none of that name.
  const DictionaryEntry* find(const std::string& name);

  /// Replaces any monomer of the same name.
  void add(const gemmi::ChemComp& monomer);

 private:
  std::map<std::string, DictionaryEntry> entries_;
};

}  // namespace harker
