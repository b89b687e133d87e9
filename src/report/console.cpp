#include "report/console.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace harker {

Console::Console(bool quiet) : quiet_(quiet), draws_bar_(!quiet && isatty(STDERR_FILENO) != 0) {}

void Console::print(std::string_view line) {
  if (quiet_) return;
  clear_progress();
  fmt::println("{}", line);
  std::fflush(stdout);
}

void Console::show_progress(std::string_view label, double fraction) {
  if (!draws_bar_) return;
  constexpr int width = 40;
  const int percent = std::clamp(static_cast<int>(100 * fraction), 0, 100);
  std::string bar =
      fmt::format("\r{:<10} [{:<{}}] {:3}%", label, std::string(percent * width / 100, '#'), width, percent);
  if (bar == bar_) return;
  bar_ = std::move(bar);
  std::fputs(bar_.c_str(), stderr);
}

void Console::clear_progress() noexcept {
  if (!bar_.empty()) std::fputs("\r\x1b[K", stderr);
  bar_.clear();
}

}  // namespace harker
