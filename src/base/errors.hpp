#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>

namespace harker {

/// Bad input or usage (exit status 2). The message gives the file, the cause and the remedy.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  InputError(const std::filesystem::path& file, const std::string& cause_and_remedy)
      : std::runtime_error(file.string() + ": " + cause_and_remedy) {}
};

/// The input was readable but gave no answer (exit status 1). Finished stages keep their files.
class ScienceFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace harker
