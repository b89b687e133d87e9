#pragma once

#include "compute/device.hpp"
#include "compute/fft.hpp"
#include "compute/portable.hpp"

namespace harker {

/// A Complex that kernels can use.
struct alignas(sizeof(Complex)) Wave {
  float real = 0;
  float imag = 0;

  [[nodiscard]] HARKER_HOST_DEVICE Wave conjugate() const { return {real, -imag}; }
  HARKER_HOST_DEVICE Wave operator*(Wave other) const {
    return {real * other.real - imag * other.imag, real * other.imag + imag * other.real};
  }
  HARKER_HOST_DEVICE void operator+=(Wave other) {
    real += other.real;
    imag += other.imag;
  }
};

inline Wave* waves_in(const DeviceArray<Complex>& array) { return reinterpret_cast<Wave*>(array.data()); }
inline float* floats_in(const DeviceArray<Complex>& array) { return reinterpret_cast<float*>(array.data()); }

/// The complex side of a real DeviceFft, with the signs and functions of FourierGrid.
struct DeviceSpectrum {
  Wave* waves;
  GridSize size;

  [[nodiscard]] HARKER_HOST_DEVICE Wave coefficient(const std::array<int, 3>& hkl) const {
    return hkl[0] < 0 ? stored(-hkl[0], -hkl[1], -hkl[2]) : stored(hkl[0], hkl[1], hkl[2]).conjugate();
  }
  HARKER_HOST_DEVICE void add_wave(const std::array<int, 3>& hkl, Wave f) const {
    if (hkl[0] >= 0) stored(hkl[0], hkl[1], hkl[2]) += f.conjugate();
    if (hkl[0] <= 0) stored(-hkl[0], -hkl[1], -hkl[2]) += f;
  }

 private:
  [[nodiscard]] HARKER_HOST_DEVICE Wave& stored(int h, int k, int l) const {
    return waves[point_index({size[0] / 2 + 1, size[1], size[2]}, h, k, l)];
  }
};

}  // namespace harker
