#pragma once

/// Marks a function that both the CPU's compiler and CUDA's compile. Such a function may use the standard
/// library's constexpr parts (array, span, pair, min, clamp), <cmath> and Eigen's fixed-size types.
#ifdef __CUDACC__
#define HARKER_HOST_DEVICE __host__ __device__
#else
#define HARKER_HOST_DEVICE
#endif
