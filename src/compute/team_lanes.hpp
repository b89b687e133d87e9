#pragma once

// Lanes on a card: the functions of simd_lanes.hpp, for a Team<most_lanes> whose threads hold one lane each
// and run the code between them alike. On the host executor one thread holds all the lanes.

#include <bit>
#include <cmath>

#include "compute/lane_count.hpp"
#include "compute/team.hpp"

#define HARKER_LANES team_lanes

namespace harker::HARKER_LANES {

using LaneTeam = Team<most_lanes>;

#ifdef __CUDA_ARCH__
inline constexpr int held_lanes = 1;
#else
inline constexpr int held_lanes = most_lanes;
#endif

template <typename T>
using Held = std::array<T, held_lanes>;
using Floats = Held<float>;
using Ints = Held<std::int32_t>;
using Mask = Held<bool>;

HARKER_HOST_DEVICE inline int lanes() { return most_lanes; }

/// Of the lane that this thread holds in place i.
HARKER_HOST_DEVICE inline int lane_of([[maybe_unused]] int i) {
#ifdef __CUDA_ARCH__
  return LaneTeam::rank();
#else
  return i;
#endif
}

HARKER_HOST_DEVICE inline void share_stores() { LaneTeam(0, nullptr).barrier(); }

template <typename Value>
HARKER_HOST_DEVICE auto from_each(const Value& value) {
  Held<decltype(value(0))> values;
  for (int i = 0; i < held_lanes; ++i) values[i] = value(i);
  return values;
}

/// Bit n is lane n's.
HARKER_HOST_DEVICE inline unsigned bits_of(Mask chosen) {
#ifdef __CUDA_ARCH__
  return __ballot_sync(LaneTeam::lanes(), chosen[0]) >> (threadIdx.x % warp_size - lane_of(0)) & 0xff;
#else
  unsigned bits = 0;
  for (int i = 0; i < held_lanes; ++i) bits |= static_cast<unsigned>(chosen[i]) << i;
  return bits;
#endif
}

HARKER_HOST_DEVICE inline int count_bits(unsigned bits) {
#ifdef __CUDA_ARCH__
  return __popc(bits);
#else
  return std::popcount(bits);
#endif
}

template <typename T, typename Join>
HARKER_HOST_DEVICE T joined(Held<T> values, T neutral, const Join& join) {
  return LaneTeam(0, nullptr)
      .reduce(most_lanes, neutral, [&](int lane) { return values[lane % held_lanes]; }, join);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define HARKER_LANE_OPERATOR(Values, sign)                             \
  HARKER_HOST_DEVICE inline Values operator sign(Values a, Values b) { \
    return from_each([&](int i) { return a[i] sign b[i]; });           \
  }
// NOLINTEND(bugprone-macro-parentheses)
HARKER_LANE_OPERATOR(Floats, +)
HARKER_LANE_OPERATOR(Floats, -)
HARKER_LANE_OPERATOR(Floats, *)
HARKER_LANE_OPERATOR(Floats, /)
HARKER_LANE_OPERATOR(Ints, -)
HARKER_LANE_OPERATOR(Ints, |)
HARKER_LANE_OPERATOR(Ints, ^)
#undef HARKER_LANE_OPERATOR

/// Wraps around, as a vector register does.
HARKER_HOST_DEVICE inline Ints operator+(Ints a, Ints b) {
  return from_each([&](int i) { return static_cast<std::int32_t>(std::int64_t{a[i]} + b[i]); });
}

template <typename T>
HARKER_HOST_DEVICE Held<T> all(T value) {
  return from_each([&](int) { return value; });
}
HARKER_HOST_DEVICE inline Ints counting_from(std::int32_t first) {
  return from_each([&](int i) { return first + lane_of(i); });
}
template <typename T>
HARKER_HOST_DEVICE Held<T> load(const T* from) {
  return from_each([&](int i) { return from[lane_of(i)]; });
}
template <typename T>
HARKER_HOST_DEVICE Held<T> gather(const T* from, Ints index) {
  return from_each([&](int i) { return from[index[i]]; });
}
template <typename T>
HARKER_HOST_DEVICE void store(Held<T> values, T* to) {
  for (int i = 0; i < held_lanes; ++i) to[lane_of(i)] = values[i];
}
template <typename T>
HARKER_HOST_DEVICE int store_chosen(Held<T> values, Mask chosen, T* to) {
  const unsigned bits = bits_of(chosen);
  for (int i = 0; i < held_lanes; ++i)
    if (chosen[i]) to[count_bits(bits & ((1U << lane_of(i)) - 1))] = values[i];
  return count_bits(bits);
}

HARKER_HOST_DEVICE inline Floats to_floats(Ints values) {
  return from_each([&](int i) { return static_cast<float>(values[i]); });
}
HARKER_HOST_DEVICE inline Floats round_down(Floats values) {
  return from_each([&](int i) { return std::floor(values[i]); });
}
HARKER_HOST_DEVICE inline Floats mul_add(Floats a, Floats b, Floats c) {
  return from_each([&](int i) { return std::fma(a[i], b[i], c[i]); });
}
template <typename T>
HARKER_HOST_DEVICE Held<T> smaller(Held<T> a, Held<T> b) {
  return from_each([&](int i) { return a[i] < b[i] ? a[i] : b[i]; });
}
template <typename T>
HARKER_HOST_DEVICE Held<T> larger(Held<T> a, Held<T> b) {
  return from_each([&](int i) { return a[i] > b[i] ? a[i] : b[i]; });
}

template <typename T>
HARKER_HOST_DEVICE Mask less(Held<T> a, Held<T> b) {
  return from_each([&](int i) { return a[i] < b[i]; });
}
HARKER_HOST_DEVICE inline Mask negative(Ints values) { return less(values, all(0)); }
HARKER_HOST_DEVICE inline Mask both(Mask a, Mask b) {
  return from_each([&](int i) { return a[i] && b[i]; });
}
HARKER_HOST_DEVICE inline Mask either(Mask a, Mask b) {
  return from_each([&](int i) { return a[i] || b[i]; });
}
HARKER_HOST_DEVICE inline Mask but_not(Mask a, Mask b) {
  return from_each([&](int i) { return a[i] && !b[i]; });
}
template <typename T>
HARKER_HOST_DEVICE Held<T> choose(Mask chosen, Held<T> yes, Held<T> no) {
  return from_each([&](int i) { return chosen[i] ? yes[i] : no[i]; });
}
HARKER_HOST_DEVICE inline Ints zero_unless(Mask chosen, Ints values) {
  return choose(chosen, values, all(0));
}
HARKER_HOST_DEVICE inline Ints all_bits(Mask chosen) { return zero_unless(chosen, all(-1)); }
HARKER_HOST_DEVICE inline Floats zero_where(Mask chosen, Floats values) {
  return choose(chosen, all(0.0F), values);
}

HARKER_HOST_DEVICE inline int count(Mask chosen) { return count_bits(bits_of(chosen)); }
HARKER_HOST_DEVICE inline std::int32_t highest(Ints values) {
  return joined(values, INT32_MIN, [](std::int32_t a, std::int32_t b) { return a > b ? a : b; });
}
template <typename T>
HARKER_HOST_DEVICE T total(Held<T> values) {
  return joined(values, T{}, [](T a, T b) { return a + b; });
}

}  // namespace harker::HARKER_LANES
