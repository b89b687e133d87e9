#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "compute/portable.hpp"

namespace harker {

inline constexpr int warp_size = 32;

/// `size` threads that share scratch memory: a power of two up to a warp, or several warps.
///
/// A team kernel is written in phases. `each` and `once` are phases, and end in a barrier; only they may
/// write to memory. The code between them runs on every thread alike, so it must not depend on which thread
/// it is, and a value that it reads from memory which the next phase overwrites needs a `barrier` in between.
/// No variable outlives a phase but those of that uniform code. On the host a phase is a plain loop.
template <int size>
class Team {
  static_assert(size <= warp_size ? warp_size % size == 0 : size % warp_size == 0 && size <= 1024);

 public:
  HARKER_HOST_DEVICE Team(std::size_t index, std::byte* scratch) : index_(index), scratch_(scratch) {}

  [[nodiscard]] HARKER_HOST_DEVICE std::size_t index() const { return index_; }
  /// Aligned to 16 bytes, and undefined until written.
  template <typename T>
  [[nodiscard]] HARKER_HOST_DEVICE T* scratch(std::size_t offset_bytes = 0) const {
    return reinterpret_cast<T*>(scratch_ + offset_bytes);
  }

  HARKER_HOST_DEVICE void barrier() const {
#ifdef __CUDA_ARCH__
    if constexpr (size <= warp_size)
      __syncwarp(lanes());
    else
      __syncthreads();
#endif
  }

  /// Calls `work(i)` for each i below `count`, in any order. Neighbouring threads get neighbouring i.
  template <typename Work>
  HARKER_HOST_DEVICE void each(int count, const Work& work) const {
#ifdef __CUDA_ARCH__
    for (int i = rank(); i < count; i += size) work(i);
#else
    for (int i = count - 1; i >= 0; --i) work(i);
#endif
    barrier();
  }

  template <typename Work>
  HARKER_HOST_DEVICE void once(const Work& work) const {
    each(1, [&](int) { work(); });
  }

  /// Joins `value(i)` for each i below `count`, in an order that is fixed, and the same on the host. `join`
  /// must commute. T is any plain type whose size is a multiple of four. This is a phase too.
  template <typename T, typename Value, typename Join>
  HARKER_HOST_DEVICE T reduce(int count, T neutral, const Value& value, const Join& join) const {
    constexpr int width = std::min(size, int{warp_size});
#ifdef __CUDA_ARCH__
    T own = neutral;
    for (int i = rank(); i < count; i += size) own = join(own, value(i));
    for (int apart = width / 2; apart > 0; apart /= 2) own = join(own, from_lane(own, apart));
    if constexpr (size > warp_size) {
      __shared__ std::uint32_t warps[size / warp_size][sizeof(T) / 4];
      if (rank() % warp_size == 0) std::memcpy(warps[rank() / warp_size], &own, sizeof own);
      barrier();
      own = neutral;
      for (const auto& words : warps) {
        T part = neutral;
        std::memcpy(static_cast<void*>(&part), words, sizeof part);
        own = join(own, part);
      }
    }
    barrier();
    return own;
#else
    T total = neutral;
    for (int first = 0; first < size; first += width) {
      std::array<T, width> own;
      own.fill(neutral);
      for (int lane = 0; lane < width; ++lane)
        for (int i = first + lane; i < count; i += size) own[lane] = join(own[lane], value(i));
      for (int apart = width / 2; apart > 0; apart /= 2)
        for (int lane = 0; lane < apart; ++lane) own[lane] = join(own[lane], own[lane + apart]);
      total = size > warp_size ? join(total, own[0]) : own[0];
    }
    return total;
#endif
  }

  /// T{} must be zero.
  template <typename T, typename Value>
  HARKER_HOST_DEVICE T sum(int count, const Value& value) const {
    return reduce(count, T{}, value, [](const T& a, const T& b) -> T { return a + b; });
  }

  /// Calls `use(i, the sum of value(j) for j below i)` for each i below `count`, and returns the whole sum,
  /// which may wrap around. `use(i, ...)` may overwrite what `value(i)` reads. This is a phase too.
  template <typename Value, typename Use>
  HARKER_HOST_DEVICE std::uint32_t scan(int count, const Value& value, const Use& use) const {
    std::uint32_t total = 0;
#ifdef __CUDA_ARCH__
    constexpr int width = std::min(size, int{warp_size});
    for (int first = 0; first < count; first += size) {
      const int i = first + rank();
      const std::uint32_t own = i < count ? value(i) : 0;
      std::uint32_t up_to = own;
      for (int apart = 1; apart < width; apart *= 2) {
        const std::uint32_t earlier = __shfl_up_sync(lanes(), up_to, apart, width);
        if (rank() % width >= apart) up_to += earlier;
      }
      std::uint32_t before = total + up_to - own;
      if constexpr (size > warp_size) {
        __shared__ std::uint32_t warps[size / warp_size];
        if (rank() % warp_size == warp_size - 1) warps[rank() / warp_size] = up_to;
        barrier();
        for (int warp = 0; warp < size / warp_size; ++warp) {
          before += warp < rank() / warp_size ? warps[warp] : 0;
          total += warps[warp];
        }
      } else {
        total += __shfl_sync(lanes(), up_to, width - 1, width);
      }
      if (i < count) use(i, before);
      barrier();
    }
#else
    for (int i = 0; i < count; ++i) {
      const std::uint32_t own = value(i);
      use(i, total);
      total += own;
    }
#endif
    return total;
  }

#ifdef __CUDACC__
  __device__ static int rank() { return static_cast<int>(threadIdx.x % size); }
  /// The team's threads within their warp.
  __device__ static unsigned lanes() {
    if constexpr (size >= warp_size)
      return ~0U;
    else
      return ((1U << size) - 1) << (threadIdx.x % warp_size / size * size);
  }
#endif

 private:
#ifdef __CUDACC__
  template <typename T>
  __device__ static T from_lane(T value, int apart) {
    static_assert(sizeof(T) % 4 == 0);
    std::uint32_t words[sizeof(T) / 4];
    std::memcpy(words, &value, sizeof value);
    for (std::uint32_t& word : words) word = __shfl_xor_sync(lanes(), word, apart);
    std::memcpy(static_cast<void*>(&value), words, sizeof value);
    return value;
  }
#endif

  std::size_t index_;
  std::byte* scratch_;
};

// Atomics are for integers alone, whose sums do not depend on their order. Each returns the value before.

template <typename Integer>
HARKER_HOST_DEVICE Integer atomic_add(Integer& target, std::type_identity_t<Integer> value) {
  static_assert(std::is_integral_v<Integer>);
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Integer) == 8)
    return atomicAdd(reinterpret_cast<unsigned long long*>(&target), static_cast<unsigned long long>(value));
  else
    return atomicAdd(&target, value);
#else
  return std::atomic_ref(target).fetch_add(value);
#endif
}

template <typename Integer>
HARKER_HOST_DEVICE Integer atomic_or(Integer& target, std::type_identity_t<Integer> bits) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Integer) == 8)
    return atomicOr(reinterpret_cast<unsigned long long*>(&target), static_cast<unsigned long long>(bits));
  else
    return atomicOr(&target, bits);
#else
  return std::atomic_ref(target).fetch_or(bits);
#endif
}

/// For 32-bit integers.
template <typename Integer>
HARKER_HOST_DEVICE Integer atomic_min(Integer& target, std::type_identity_t<Integer> value) {
#ifdef __CUDA_ARCH__
  return atomicMin(&target, value);
#else
  const std::atomic_ref shared(target);
  Integer before = shared.load();
  while (value < before && !shared.compare_exchange_weak(before, value)) {
  }
  return before;
#endif
}

}  // namespace harker
