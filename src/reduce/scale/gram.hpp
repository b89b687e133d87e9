#pragma once

#include <cstddef>

namespace harker {

/// Rows of a design matrix are padded to a multiple of this.
inline constexpr int gram_padding = 16;

/// Adds the product of the transposed matrix with itself to `sums`, which is `width` by `width`. Only
/// elements [i * width + j] with j <= i are sure to be updated.
void add_gram(const float* rows, std::size_t count, std::size_t width, float* sums);

}  // namespace harker
