#include "reduce/scale/gram.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reduce/scale/gram.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<float, gram_padding>;

HWY_INLINE void add_to(float* out, hn::Vec<Tag> first_row, hn::Vec<Tag> second_row, std::size_t width) {
  hn::StoreU(hn::Add(hn::LoadU(Tag(), out), first_row), Tag(), out);
  hn::StoreU(hn::Add(hn::LoadU(Tag(), out + width), second_row), Tag(), out + width);
}

void add_gram_kernel(const float* rows, std::size_t count, std::size_t width, float* sums) {
  constexpr std::size_t tile = 8;  // independent sums, to hide the latency of a multiply-add
  const Tag tag;
  for (std::size_t i = 0; i < width; i += tile) {
    for (std::size_t j = 0; j < i + tile; j += hn::Lanes(tag)) {
      auto s0 = hn::Zero(tag), s1 = s0, s2 = s0, s3 = s0, s4 = s0, s5 = s0, s6 = s0, s7 = s0;
      for (const float* row = rows; row < rows + count * width; row += width) {
        const auto columns = hn::LoadU(tag, row + j);
        s0 = hn::MulAdd(hn::Set(tag, row[i]), columns, s0);
        s1 = hn::MulAdd(hn::Set(tag, row[i + 1]), columns, s1);
        s2 = hn::MulAdd(hn::Set(tag, row[i + 2]), columns, s2);
        s3 = hn::MulAdd(hn::Set(tag, row[i + 3]), columns, s3);
        s4 = hn::MulAdd(hn::Set(tag, row[i + 4]), columns, s4);
        s5 = hn::MulAdd(hn::Set(tag, row[i + 5]), columns, s5);
        s6 = hn::MulAdd(hn::Set(tag, row[i + 6]), columns, s6);
        s7 = hn::MulAdd(hn::Set(tag, row[i + 7]), columns, s7);
      }
      float* out = sums + i * width + j;
      add_to(out, s0, s1, width);
      add_to(out + 2 * width, s2, s3, width);
      add_to(out + 4 * width, s4, s5, width);
      add_to(out + 6 * width, s6, s7, width);
    }
  }
}

}  // namespace
}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(add_gram_kernel);

void add_gram(const float* rows, std::size_t count, std::size_t width, float* sums) {
  HWY_DYNAMIC_DISPATCH(add_gram_kernel)(rows, count, width, sums);
}

}  // namespace harker
#endif
