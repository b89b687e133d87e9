#include <cstdlib>
#include <cstring>

#include "compute/device.hpp"

namespace harker {
namespace {

class HostExecutor : public Device {
 public:
  [[nodiscard]] bool is_card() const override { return false; }
  [[nodiscard]] std::string name() const override { return "host executor"; }
  [[nodiscard]] std::size_t total_memory() const override { return std::size_t{8} << 30; }

  void* allocate(std::size_t bytes, Memory /*kind*/) override {
    count_operation();
    void* memory = std::malloc(bytes);
    if (memory == nullptr) throw DeviceError("out of memory");
    return std::memset(memory, 0xff, bytes);
  }
  void release(void* memory, Memory /*kind*/) noexcept override { std::free(memory); }
  void copy(void* to, const void* from, std::size_t bytes) override {
    count_operation();
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void fill(void* memory, std::uint8_t value, std::size_t bytes) override {
    if (bytes > 0) std::memset(memory, value, bytes);
  }
  void wait() override {}
  void check_launch() override { count_operation(); }
};

}  // namespace

std::unique_ptr<Device> Device::host_executor() { return std::make_unique<HostExecutor>(); }

}  // namespace harker
