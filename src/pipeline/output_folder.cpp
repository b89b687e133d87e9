#include "pipeline/output_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/errors.hpp"

namespace harker {
namespace {

namespace fs = std::filesystem;

constexpr auto result_names = std::to_array<std::string_view>(
    {"report.json", "harker.log", "merged.mtz", "unmerged.mtz", "merged.hkl", "placed.cif", "candidate.cif",
     "refined.cif", "refined.pdb", "refined.mtz", "2fofc.ccp4", "fofc.ccp4"});

/// Creates the first of `stem`1, `stem`2, ... that does not exist.
fs::path create_numbered_folder(const std::string& stem) {
  for (int number = 1;; ++number) {
    fs::path path = stem + std::to_string(number);
    if (!fs::exists(path) && fs::create_directories(path)) return path;
  }
}

}  // namespace

OutputFolder::OutputFolder(const fs::path& path) {
  try {
    path_ = path.empty() ? create_numbered_folder("harker-") : path;
    created_ = path.empty() || fs::create_directories(path);
  } catch (const fs::filesystem_error& error) {
    throw InputError(error.path1(),
                     fmt::format("the output folder cannot be created ({}); name another with -o",
                                 error.code().message()));
  }
  if (access(path_.c_str(), W_OK) != 0)
    throw InputError(path_, "the output folder is not writable; name another with -o");
  lock_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  // Some network file systems cannot lock; only a lock held by another run is a reason to stop.
  if (flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(lock_);
    throw InputError(path_, "another run is writing to this folder; wait for it, or name another with -o");
  }
}

OutputFolder::~OutputFolder() {
  if (created_ && !has_results_) rmdir(path_.c_str());
  close(lock_);
}

void OutputFolder::write(const std::string& name, const FileWriter& writer) {
  if (std::ranges::find(result_names, name) == result_names.end())
    throw std::logic_error(name + " is not a known result, so a later run would not set it aside");
  write_atomically(path_ / name, [&](const fs::path& partial) {
    writer(partial);
    if (!has_results_) set_aside_earlier_results();
    has_results_ = true;
  });
}

void OutputFolder::write_text(const std::string& name, std::string_view text) {
  write(name, [&](const fs::path& path) { write_bytes(path, text); });
}

void OutputFolder::set_aside_earlier_results() const {
  fs::path previous;
  for (const std::string_view name : result_names) {
    if (!fs::exists(fs::symlink_status(path_ / name))) continue;
    if (previous.empty()) previous = create_numbered_folder((path_ / "previous" / "").string());
    fs::rename(path_ / name, previous / name);
  }
}

}  // namespace harker
