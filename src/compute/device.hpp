#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace harker {

/// The device could not do something, for lack of memory or any other reason. The CPU still can.
class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A CUDA card, or the host executor, which runs the same kernels on the CPU so that they can be tested
/// anywhere. Every host thread has a queue of its own, which the device works through in order while the
/// thread goes on. Memory that one thread's queue has touched may be used by another's after a `wait`.
class Device {
 public:
  /// The first card that CUDA_VISIBLE_DEVICES leaves. Throws DeviceError with the reason if there is none.
  static std::unique_ptr<Device> open_card();
  /// Its fresh memory holds NaNs, and it runs a team's items backwards, to bring out faulty kernels.
  static std::unique_ptr<Device> host_executor();

  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  [[nodiscard]] virtual bool is_card() const = 0;
  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual std::size_t total_memory() const = 0;

  /// Pinned memory is the host's, and is copied at the full speed of the bus. It is slow to allocate.
  enum class Memory { Device, Pinned };
  virtual void* allocate(std::size_t bytes, Memory kind) = 0;
  virtual void release(void* memory, Memory kind) noexcept = 0;
  /// In any direction. A source in ordinary host memory may be reused at once; anything else is only queued.
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  virtual void fill(void* memory, std::uint8_t value, std::size_t bytes) = 0;
  /// Returns when the calling thread's queue is empty.
  virtual void wait() = 0;
  /// Throws if the kernel that this thread last launched was refused.
  virtual void check_launch() = 0;

  /// For tests: every allocation, copy and launch after this many more fails.
  void fail_after(std::int64_t operations) { operations_left_ = operations; }

 protected:
  void count_operation() {
    if (operations_left_-- <= 0) throw DeviceError("a failure that a test asked for");
  }

 private:
  std::atomic<std::int64_t> operations_left_ = std::numeric_limits<std::int64_t>::max();
};

/// An array of plain values in a device's memory, undefined until written. Only kernels may dereference it.
template <typename T, Device::Memory kind = Device::Memory::Device>
class DeviceArray {
 public:
  explicit DeviceArray(Device& device, std::size_t size = 0) : memory_(nullptr, Release{&device}) {
    resize(size);
  }
  DeviceArray(Device& device, std::span<const T> values) : DeviceArray(device) { assign(values); }

  [[nodiscard]] Device& device() const { return *memory_.get_deleter().device; }
  [[nodiscard]] T* data() const { return memory_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::span<T> span() const { return {data(), size_}; }

  /// Loses the values if the array outgrows its memory.
  void resize(std::size_t size) {
    if (size > capacity_) {
      const std::size_t capacity = memory_ ? size + size / 4 : size;
      memory_.reset();
      size_ = capacity_ = 0;
      memory_.reset(static_cast<T*>(device().allocate(capacity * sizeof(T), kind)));
      capacity_ = capacity;
    }
    size_ = size;
  }
  void assign(std::span<const T> values) {
    resize(values.size());
    device().copy(data(), values.data(), values.size_bytes());
  }
  void set_to_zero() { device().fill(data(), 0, size_ * sizeof(T)); }

  /// Waits for the queue, and fills `values` with the elements from `first` on.
  void download(std::span<T> values, std::size_t first = 0) const {
    device().copy(values.data(), data() + first, values.size_bytes());
    device().wait();
  }
  [[nodiscard]] std::vector<T> download() const {
    std::vector<T> values(size_);
    download(values);
    return values;
  }

 private:
  struct Release {
    Device* device;
    void operator()(T* memory) const { device->release(memory, kind); }
  };

  std::unique_ptr<T, Release> memory_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

/// Host memory, which the host may dereference, for large copies.
template <typename T>
using PinnedArray = DeviceArray<T, Device::Memory::Pinned>;

}  // namespace harker
