#pragma once

// For .cu files alone. A kernel is a small struct of values and device pointers, whose call operator is const
// and HARKER_HOST_DEVICE. A launch only queues it.

#include <vector>

#include "compute/device.hpp"
#include "compute/parallel.hpp"
#include "compute/team.hpp"

namespace harker {
namespace launching {

/// Teams smaller than a block of this many threads share one.
inline constexpr int least_block = 128;

constexpr std::size_t aligned(std::size_t bytes) { return (bytes + 15) / 16 * 16; }

#ifdef __CUDACC__
template <typename Kernel>
__global__ void run_items(std::size_t count, const __grid_constant__ Kernel kernel) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) kernel(i);
}

template <int size, typename Kernel>
__global__ void __launch_bounds__(size <= warp_size ? least_block : size)
    run_teams(std::size_t count, unsigned scratch_bytes, const __grid_constant__ Kernel kernel) {
  extern __shared__ __align__(16) std::byte scratch[];
  const unsigned in_block = threadIdx.x / size;
  const std::size_t i = std::size_t{blockIdx.x} * (blockDim.x / size) + in_block;
  if (i < count) kernel(Team<size>(i, scratch + in_block * scratch_bytes));
}
#endif

}  // namespace launching

/// Scratch memory that every card can give to one team, or to the 128 threads that smaller teams add up to.
inline constexpr std::size_t most_scratch_bytes = 46 * 1024;

/// Calls `kernel(i)` for each i below `count`, in any order.
template <typename Kernel>
void for_each_item(Device& device, std::size_t count, const Kernel& kernel) {
  constexpr int block = launching::least_block;
  if (count == 0) return;
  if (!device.is_card())
    parallel_chunks(count, 16 * block, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = end; i-- > begin;) kernel(i);
    });
#ifdef __CUDACC__
  else
    launching::run_items<<<(count + block - 1) / block, block, 0, cudaStreamPerThread>>>(count, kernel);
#endif
  device.check_launch();
}

/// Calls `kernel(Team<size>)` for `count` teams, in any order, each with scratch memory of its own.
template <int size, typename Kernel>
void for_each_team(Device& device, std::size_t count, std::size_t scratch_bytes, const Kernel& kernel) {
  constexpr int per_block = size <= warp_size ? launching::least_block / size : 1;
  scratch_bytes = launching::aligned(scratch_bytes);
  if (per_block * scratch_bytes > most_scratch_bytes)
    throw DeviceError("a kernel needs too much scratch memory");
  if (count == 0) return;
  if (!device.is_card())
    parallel_chunks(count, 8, [&](std::size_t begin, std::size_t end) {
      std::vector<std::byte> scratch;
      for (std::size_t i = begin; i < end; ++i) {
        scratch.assign(scratch_bytes, std::byte{0xff});
        kernel(Team<size>(i, scratch.data()));
      }
    });
#ifdef __CUDACC__
  else
    launching::run_teams<size>
        <<<(count + per_block - 1) / per_block, per_block * size, per_block * scratch_bytes,
           cudaStreamPerThread>>>(count, scratch_bytes, kernel);
#endif
  device.check_launch();
}

}  // namespace harker
