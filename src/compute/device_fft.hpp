#pragma once

#include <array>
#include <functional>

#include "compute/device.hpp"

namespace harker {

/// Complex numbers on the complex side of a real DeviceFft of this size.
constexpr std::size_t coefficient_count(const std::array<int, 3>& size) {
  return std::size_t{1} * (size[0] / 2 + 1) * size[1] * size[2];
}

/// A plan for a batch of Fourier transforms in a device's memory: cuFFT's on a card, where that library is
/// loaded on first use, and FFTW's on the host executor. Plans are slow to make, so keep them.
///
/// Grids are dense and follow one another, with the first axis fastest. A complex number is two floats. The
/// complex side of a real transform has size[0] / 2 + 1 points along the first axis. Forward is exp(-2 pi i
/// h.x), and nothing is normalised.
class DeviceFft {
 public:
  enum class Kind {
    RealToComplex,  ///< forward
    ComplexToReal,  ///< backward; the planes h = 0 and size[0] / 2 must be Hermitian in themselves
    Forward,
    Backward
  };

  /// Trailing axes of size 1 give a transform of lower rank.
  DeviceFft(Device& device, Kind kind, const std::array<int, 3>& size, int batch = 1);

  /// Queues the transforms. The arrays must not overlap, and `input` is destroyed.
  void operator()(float* input, float* output) const { execute_(input, output); }

 private:
  std::function<void(float*, float*)> execute_;
};

}  // namespace harker
