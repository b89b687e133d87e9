#pragma once

#include <string>
#include <vector>

namespace harker {

/// Something that the user should know before trusting the result. Any finding makes the verdict "warnings".
struct Finding {
  std::string code;     ///< stable, for programs; listed in docs/outputs.md
  std::string message;  ///< what was seen, and what to do about it
};

using Findings = std::vector<Finding>;

}  // namespace harker
