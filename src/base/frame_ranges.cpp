#include "base/frame_ranges.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "base/errors.hpp"

namespace harker {

std::vector<FrameRange> parse_frame_ranges(std::string_view text) {
  std::vector<FrameRange> ranges;
  std::istringstream list{std::string(text) + ","};
  for (char after = 0; !(list >> std::ws).eof();) {
    FrameRange range;
    list >> range.first >> after;
    range.last = range.first;
    if (after == '-') list >> range.last >> after;
    if (!list || after != ',' || range.first < 0 || range.last < range.first)
      throw InputError(fmt::format("--frames {}: not a list of frames; write it like 1-399,451-900", text));
    ranges.push_back(range);
  }
  return ranges;
}

std::string format_frame_numbers(const std::vector<int>& numbers) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    text += fmt::format("{}{}", text.empty() ? "" : ",", numbers[first]);
    if (last > first) text += fmt::format("-{}", numbers[last]);
  }
  return text;
}

bool selects(const std::vector<FrameRange>& ranges, int number) {
  return ranges.empty() || std::ranges::any_of(ranges, [&](FrameRange range) {
           return range.first <= number && number <= range.last;
         });
}

}  // namespace harker
