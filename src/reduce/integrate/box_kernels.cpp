#include "reduce/integrate/box_kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reduce/integrate/box_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
#include "compute/simd_lanes.hpp"
// After the lanes that it is written in.
#include "reduce/integrate/box_lanes.hpp"
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(fit_in_lanes);

BoxFit fit_box(const BoxModel& box, Foreground foreground) {
  return HWY_DYNAMIC_DISPATCH(fit_in_lanes)(box, foreground);
}

}  // namespace harker
#endif
