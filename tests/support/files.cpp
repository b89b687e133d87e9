#include "support/files.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace harker::testing {

namespace fs = std::filesystem;

namespace {

/// The bundle, which is unpacked elsewhere, says where things are.
const char* place_of(const char* variable, const char* when_built) {
  const char* place = std::getenv(variable);
  return place != nullptr ? place : when_built;
}

}  // namespace

fs::path source_path(const std::string& relative) {
  return fs::path(place_of("HARKER_SOURCE_DIR", HARKER_SOURCE_DIR)) / relative;
}

fs::path measured_data(const std::string& relative) {
  const char* folder = std::getenv("HARKER_TEST_DATA");
  return (folder != nullptr ? fs::path(folder) : source_path("../shared/data")) / relative;
}

TemporaryFolder::TemporaryFolder() {
  std::string name = (fs::temp_directory_path() / "harker-test-XXXXXX").string();
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot create " + name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

Outcome run_harker(const std::vector<std::string>& arguments) {
  const TemporaryFolder folder;
  const fs::path capture = folder / "output";
  std::vector<std::string> words{place_of("HARKER_PROGRAM", HARKER_PROGRAM)};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> pointers(words.size() + 1, nullptr);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();

  const pid_t child = fork();
  if (child == 0) {
    const int file = open(capture.c_str(), O_WRONLY | O_CREAT, 0600);
    dup2(file, STDOUT_FILENO);
    dup2(file, STDERR_FILENO);
    execv(pointers[0], pointers.data());
    _exit(127);
  }
  int status = 0;
  waitpid(child, &status, 0);
  std::ostringstream output;
  output << std::ifstream(capture).rdbuf();
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, output.str()};
}

}  // namespace harker::testing
