#include "compute/device.hpp"

#ifdef HARKER_HAVE_CUDA
#include <cuda_runtime_api.h>
#endif

namespace harker {

#ifdef HARKER_HAVE_CUDA
namespace {

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would be blamed for it
  throw DeviceError(cudaGetErrorString(status));
}

class CudaCard : public Device {
 public:
  CudaCard() {
    int driver = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
      throw DeviceError("no NVIDIA driver is installed");
    check(cudaSetDevice(0));
    check(cudaGetDeviceProperties(&properties_, 0));
    // The pool keeps what is released, so that arrays are cheap to make again.
    cudaMemPool_t pool = nullptr;
    std::uint64_t kept_bytes = std::numeric_limits<std::uint64_t>::max();
    check(cudaDeviceGetDefaultMemPool(&pool, 0));
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes));
  }

  [[nodiscard]] bool is_card() const override { return true; }
  [[nodiscard]] std::string name() const override { return properties_.name; }
  [[nodiscard]] std::size_t total_memory() const override { return properties_.totalGlobalMem; }

  void* allocate(std::size_t bytes, Memory kind) override {
    count_operation();
    void* memory = nullptr;
    check(kind == Memory::Pinned ? cudaMallocHost(&memory, bytes)
                                 : cudaMallocAsync(&memory, bytes, cudaStreamPerThread));
    return memory;
  }
  void release(void* memory, Memory kind) noexcept override {
    // While an error unwinds the stack, other threads' queues may still be using the memory.
    if (std::uncaught_exceptions() > 0) cudaDeviceSynchronize();
    if (kind == Memory::Pinned)
      cudaFreeHost(memory);
    else
      cudaFreeAsync(memory, cudaStreamPerThread);
  }
  void copy(void* to, const void* from, std::size_t bytes) override {
    count_operation();
    if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, cudaStreamPerThread));
  }
  void fill(void* memory, std::uint8_t value, std::size_t bytes) override {
    if (bytes > 0) check(cudaMemsetAsync(memory, value, bytes, cudaStreamPerThread));
  }
  void wait() override { check(cudaStreamSynchronize(cudaStreamPerThread)); }
  void check_launch() override {
    count_operation();
    check(cudaGetLastError());
  }

 private:
  cudaDeviceProp properties_{};
};

}  // namespace

std::unique_ptr<Device> Device::open_card() { return std::make_unique<CudaCard>(); }
#else
std::unique_ptr<Device> Device::open_card() { throw DeviceError("this program was built without CUDA"); }
#endif

}  // namespace harker
