#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace harker {

/// Frame numbers as in the files; both ends are included.
struct FrameRange {
  int first = 0;
  int last = 0;
};

/// Reads "1-399,451-900,902". Throws InputError on anything else.
std::vector<FrameRange> parse_frame_ranges(std::string_view text);

/// Writes ascending numbers in the same form.
std::string format_frame_numbers(const std::vector<int>& numbers);

/// An empty list selects every frame.
bool selects(const std::vector<FrameRange>& ranges, int number);

}  // namespace harker
