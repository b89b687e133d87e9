#pragma once

#include <string>
#include <string_view>

namespace harker {

/// Lines on standard output, and a progress bar on standard error if that is a terminal.
class Console {
 public:
  explicit Console(bool quiet);

  void print(std::string_view line);
  void show_progress(std::string_view label, double fraction);
  void clear_progress() noexcept;

 private:
  bool quiet_;
  bool draws_bar_;
  std::string bar_;  ///< as now on the screen
};

}  // namespace harker
