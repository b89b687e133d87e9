#include "compute/device_fft.hpp"

#include <fftw3.h>

#include <numeric>

#include "compute/fftw_planner.hpp"

#ifdef HARKER_HAVE_CUDA
#include <cuda_runtime_api.h>
#include <cufft.h>
#include <dlfcn.h>
#endif

namespace harker {
namespace {

using Kind = DeviceFft::Kind;
using Execute = std::function<void(float*, float*)>;

/// Both libraries list the slowest axis first.
std::vector<int> axes_of(const std::array<int, 3>& size) {
  std::vector<int> axes(size.rbegin(), size.rend());
  while (axes.size() > 1 && axes.front() == 1) axes.erase(axes.begin());
  return axes;
}

Execute plan_on_host(Kind kind, const std::vector<int>& axes, int batch) {
  const auto rank = static_cast<int>(axes.size());
  const int points = std::accumulate(axes.begin(), axes.end(), 1, std::multiplies());
  const int halved = points / axes.back() * (axes.back() / 2 + 1);
  const auto pairs = [](float* values) { return reinterpret_cast<fftwf_complex*>(values); };
  // An estimated plan touches no array, and only notes that these two differ.
  std::array<float, 4> places{};
  float* in = places.data();
  float* out = in + 2;
  constexpr unsigned flags = FFTW_ESTIMATE | FFTW_UNALIGNED | FFTW_DESTROY_INPUT;
  const std::scoped_lock lock(fftw_planner_mutex);
  const std::shared_ptr<fftwf_plan_s> plan(
      kind == Kind::RealToComplex ? fftwf_plan_many_dft_r2c(rank, axes.data(), batch, in, nullptr, 1, points,
                                                            pairs(out), nullptr, 1, halved, flags)
      : kind == Kind::ComplexToReal
          ? fftwf_plan_many_dft_c2r(rank, axes.data(), batch, pairs(in), nullptr, 1, halved, out, nullptr, 1,
                                    points, flags)
          : fftwf_plan_many_dft(rank, axes.data(), batch, pairs(in), nullptr, 1, points, pairs(out), nullptr,
                                1, points, kind == Kind::Forward ? FFTW_FORWARD : FFTW_BACKWARD, flags),
      [](fftwf_plan made) {
        const std::scoped_lock again(fftw_planner_mutex);
        fftwf_destroy_plan(made);
      });
  return [=](float* input, float* output) {
    if (kind == Kind::RealToComplex) return fftwf_execute_dft_r2c(plan.get(), input, pairs(output));
    if (kind == Kind::ComplexToReal) return fftwf_execute_dft_c2r(plan.get(), pairs(input), output);
    fftwf_execute_dft(plan.get(), pairs(input), pairs(output));
  };
}

#ifdef HARKER_HAVE_CUDA
/// cuFFT is large and often absent, so the program starts without it.
class Cufft {
  template <typename Function>
  Function* find(const char* name) const {
    void* symbol = library_ != nullptr ? dlsym(library_, name) : nullptr;
    if (symbol == nullptr) throw DeviceError(file_ + " cannot be loaded; put its folder on LD_LIBRARY_PATH");
    return reinterpret_cast<Function*>(symbol);
  }

  std::string file_ = "libcufft.so." + std::to_string(CUFFT_VER_MAJOR);
  void* library_ = dlopen(file_.c_str(), RTLD_LAZY);

 public:
  decltype(&cufftPlanMany) plan_many = find<decltype(cufftPlanMany)>("cufftPlanMany");
  decltype(&cufftSetStream) set_stream = find<decltype(cufftSetStream)>("cufftSetStream");
  decltype(&cufftExecR2C) real_to_complex = find<decltype(cufftExecR2C)>("cufftExecR2C");
  decltype(&cufftExecC2R) complex_to_real = find<decltype(cufftExecC2R)>("cufftExecC2R");
  decltype(&cufftExecC2C) complex_to_complex = find<decltype(cufftExecC2C)>("cufftExecC2C");
  decltype(&cufftDestroy) destroy = find<decltype(cufftDestroy)>("cufftDestroy");
};

void check(cufftResult status) {
  if (status == CUFFT_ALLOC_FAILED) throw DeviceError("out of memory");
  if (status != CUFFT_SUCCESS) throw DeviceError("cuFFT failed with status " + std::to_string(status));
}

Execute plan_on_card(Kind kind, std::vector<int> axes, int batch) {
  static const Cufft cufft;
  const cufftType type = kind == Kind::RealToComplex   ? CUFFT_R2C
                         : kind == Kind::ComplexToReal ? CUFFT_C2R
                                                       : CUFFT_C2C;
  cufftHandle plan = 0;
  check(cufft.plan_many(&plan, static_cast<int>(axes.size()), axes.data(), nullptr, 1, 0, nullptr, 1, 0, type,
                        batch));
  const std::shared_ptr<void> owner(nullptr, [plan](void*) { cufft.destroy(plan); });
  check(cufft.set_stream(plan, cudaStreamPerThread));
  return [kind, plan, owner](float* input, float* output) {
    const auto pairs = [](float* values) { return reinterpret_cast<cufftComplex*>(values); };
    if (kind == Kind::RealToComplex) return check(cufft.real_to_complex(plan, input, pairs(output)));
    if (kind == Kind::ComplexToReal) return check(cufft.complex_to_real(plan, pairs(input), output));
    check(cufft.complex_to_complex(plan, pairs(input), pairs(output),
                                   kind == Kind::Forward ? CUFFT_FORWARD : CUFFT_INVERSE));
  };
}
#endif

}  // namespace

DeviceFft::DeviceFft([[maybe_unused]] Device& device, Kind kind, const std::array<int, 3>& size, int batch) {
#ifdef HARKER_HAVE_CUDA
  if (device.is_card()) execute_ = plan_on_card(kind, axes_of(size), batch);
#endif
  if (!execute_) execute_ = plan_on_host(kind, axes_of(size), batch);
}

}  // namespace harker
