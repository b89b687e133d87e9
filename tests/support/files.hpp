#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <vector>

namespace harker::testing {

/// A path inside the repository.
std::filesystem::path source_path(const std::string& relative);

/// A path inside the folder of measured data: $HARKER_TEST_DATA, by default ../shared/data.
std::filesystem::path measured_data(const std::string& relative);

#define SKIP_WITHOUT_MEASURED_DATA()                                  \
  if (!std::filesystem::exists(::harker::testing::measured_data(""))) \
  GTEST_SKIP() << "set HARKER_TEST_DATA to the folder of measured data"

/// An empty folder that is removed with its content at the end of the test.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

struct Outcome {
  int status = 0;      ///< exit status, or -1 after a crash
  std::string output;  ///< standard output and standard error
};

/// Runs the built program as a user would.
Outcome run_harker(const std::vector<std::string>& arguments);

}  // namespace harker::testing
