#include "reduce/spots/ring_shapes.hpp"

#include <algorithm>

// The arithmetic here is spelled out, so that it rounds alike on the CPU and on a card.

namespace harker {

HARKER_HOST_DEVICE double RingShapes::s_at(int panel, double x, double y) const {
  const Matrix3& map = to_laboratory[panel];
  const auto along = [&](int axis) { return map(axis, 0) * x + map(axis, 1) * y + map(axis, 2); };
  const double length = std::sqrt(along(0) * along(0) + along(1) * along(1) + along(2) * along(2));
  return std::sqrt(2 - 2 * along(2) / length) / wavelength;
}

HARKER_HOST_DEVICE bool RingShapes::shape_over(int panel, PixelPair corner, PixelPair size,
                                               float* shape) const {
  if (rings.empty()) return false;
  // Over a shoebox, s is linear in the pixel coordinates.
  const double half_x = size[0] / 2.0;
  const double half_y = size[1] / 2.0;
  const double s = s_at(panel, corner[0] + half_x, corner[1] + half_y);
  const double slope_x = s_at(panel, corner[0] + half_x + 1, corner[1] + half_y) - s;
  const double slope_y = s_at(panel, corner[0] + half_x, corner[1] + half_y + 1) - s;
  const double reach = std::abs(slope_x) * half_x + std::abs(slope_y) * half_y;
  bool crossed = false;
  for (const PowderRing& ring : rings) crossed |= ring.first_s < s + reach && s - reach < ring.last_s;
  if (!crossed) return false;
  const double bins_per_s = 1 / bin_width;
  for (int y = 0; y < size[1]; ++y)
    for (int x = 0; x < size[0]; ++x) {
      const double place =
          std::clamp((s + slope_x * (x + 0.5 - half_x) + slope_y * (y + 0.5 - half_y)) * bins_per_s - 0.5,
                     0.0, static_cast<double>(excess.size() - 2));
      const auto bin = static_cast<int>(place);
      *shape++ = excess[bin] + static_cast<float>(place - bin) * (excess[bin + 1] - excess[bin]);
    }
  return true;
}

}  // namespace harker
