#include "base/frame_ranges.hpp"

#include <gtest/gtest.h>

#include "base/errors.hpp"

namespace harker {
namespace {

TEST(FrameRanges, AListAsPeopleTypeItSelectsItsFrames) {
  const std::vector<FrameRange> ranges = parse_frame_ranges(" 1-3, 7 ,9 - 10");
  std::vector<int> selected;
  for (int number = 0; number < 20; ++number)
    if (selects(ranges, number)) selected.push_back(number);
  EXPECT_EQ(format_frame_numbers(selected), "1-3,7,9-10");
}

TEST(FrameRanges, AnythingElseIsRefused) {
  for (const char* text : {"", "a", "5-1", "1-", "-3", "1;2", "1-2-3", "99999999999"})
    EXPECT_THROW(parse_frame_ranges(text), InputError) << text;
}

}  // namespace
}  // namespace harker
