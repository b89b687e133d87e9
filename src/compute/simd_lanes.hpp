// Lanes on a CPU: eight numbers in a vector register, or as many as it holds. Code that is written with these
// functions also compiles against team_lanes.hpp, for a card, and gives the same bits there if
// multiplications and additions are not contracted. Included once for each Highway target, so it has no
// guard.

#undef HARKER_LANES
#define HARKER_LANES HWY_NAMESPACE

namespace harker::HARKER_LANES {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::CappedTag<float, most_lanes>;
using IntTag = hn::RebindToSigned<FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;
using Mask = hn::Mask<IntTag>;

HWY_INLINE int lanes() { return static_cast<int>(hn::Lanes(FloatTag())); }
/// Makes what one lane has stored visible to the others.
HWY_INLINE void share_stores() {}

HWY_INLINE Floats all(float value) { return hn::Set(FloatTag(), value); }
HWY_INLINE Ints all(std::int32_t value) { return hn::Set(IntTag(), value); }
HWY_INLINE Ints counting_from(std::int32_t first) { return hn::Iota(IntTag(), first); }
HWY_INLINE Floats load(const float* from) { return hn::LoadU(FloatTag(), from); }
HWY_INLINE Ints load(const std::int32_t* from) { return hn::LoadU(IntTag(), from); }
HWY_INLINE Floats gather(const float* from, Ints index) { return hn::GatherIndex(FloatTag(), from, index); }
HWY_INLINE Ints gather(const std::int32_t* from, Ints index) {
  return hn::GatherIndex(IntTag(), from, index);
}
HWY_INLINE void store(Floats values, float* to) { hn::StoreU(values, FloatTag(), to); }
HWY_INLINE void store(Ints values, std::int32_t* to) { hn::StoreU(values, IntTag(), to); }
/// Packs the chosen lanes and returns their number. A whole vector's room may be overwritten.
HWY_INLINE int store_chosen(Ints values, Mask chosen, std::int32_t* to) {
  return static_cast<int>(hn::CompressStore(values, chosen, IntTag(), to));
}
HWY_INLINE int store_chosen(Floats values, Mask chosen, float* to) {
  return static_cast<int>(hn::CompressStore(values, hn::RebindMask(FloatTag(), chosen), FloatTag(), to));
}

HWY_INLINE Floats to_floats(Ints values) { return hn::ConvertTo(FloatTag(), values); }
HWY_INLINE Floats round_down(Floats values) { return hn::Floor(values); }
/// a * b + c, rounded once.
HWY_INLINE Floats mul_add(Floats a, Floats b, Floats c) { return hn::MulAdd(a, b, c); }
template <typename Values>
HWY_INLINE Values smaller(Values a, Values b) {
  return hn::Min(a, b);
}
template <typename Values>
HWY_INLINE Values larger(Values a, Values b) {
  return hn::Max(a, b);
}

HWY_INLINE Mask less(Ints a, Ints b) { return hn::Lt(a, b); }
HWY_INLINE Mask less(Floats a, Floats b) { return hn::RebindMask(IntTag(), hn::Lt(a, b)); }
HWY_INLINE Mask negative(Ints values) { return hn::IsNegative(values); }
HWY_INLINE Mask both(Mask a, Mask b) { return hn::And(a, b); }
HWY_INLINE Mask either(Mask a, Mask b) { return hn::Or(a, b); }
HWY_INLINE Mask but_not(Mask a, Mask b) { return hn::AndNot(b, a); }
/// -1 in the chosen lanes, and 0 in the others.
HWY_INLINE Ints all_bits(Mask chosen) { return hn::VecFromMask(IntTag(), chosen); }
HWY_INLINE Ints zero_unless(Mask chosen, Ints values) { return hn::IfThenElseZero(chosen, values); }
HWY_INLINE Floats zero_where(Mask chosen, Floats values) {
  return hn::IfThenZeroElse(hn::RebindMask(FloatTag(), chosen), values);
}
HWY_INLINE Floats choose(Mask chosen, Floats yes, Floats no) {
  return hn::IfThenElse(hn::RebindMask(FloatTag(), chosen), yes, no);
}

HWY_INLINE int count(Mask chosen) { return static_cast<int>(hn::CountTrue(IntTag(), chosen)); }
HWY_INLINE std::int32_t highest(Ints values) { return hn::ReduceMax(IntTag(), values); }
HWY_INLINE std::int32_t total(Ints values) { return hn::ReduceSum(IntTag(), values); }
/// Adds lanes that are 4, then 2, then 1 apart.
HWY_INLINE float total(Floats values) {
#if HWY_MAX_BYTES >= 32 && !HWY_HAVE_SCALABLE
  const hn::Full128<float> half;
  auto four = hn::LowerHalf(half, values) + hn::UpperHalf(half, values);
  four += hn::Shuffle1032(four);
  return hn::GetLane(four + hn::Shuffle2301(four));
#else
  return hn::ReduceSum(FloatTag(), values);
#endif
}

}  // namespace harker::HARKER_LANES
