#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "codecs/device_decode.hpp"
#include "compute/background_task.hpp"
#include "compute/portable.hpp"
#include "crystal/frames.hpp"

namespace harker {

/// Some consecutive frames in a device's memory, decoded and masked. decode_slack more pixels may be read
/// past the end of each.
struct FrameBatch {
  int first = 0;  ///< counted from the start of the sweep
  int count = 0;
  int width = 0;
  int height = 0;
  const std::int32_t* pixels = nullptr;
  std::size_t stride = 0;
  const std::uint32_t* lost = nullptr;  ///< for each frame; if not zero, its pixels are undefined

  [[nodiscard]] HARKER_HOST_DEVICE const std::int32_t* frame(int i) const { return pixels + i * stride; }
};

/// Brings a sweep's frames to the reader's device as they are stored, and decodes them there. While the
/// device works on one group of frames, the host's threads read and upload the next.
class DeviceFrames {
 public:
  /// Whether the frames that follow a request will be wanted next.
  enum class ReadAhead { No, Yes };

  DeviceFrames(const FrameReader& reader, int first_number);

  /// What it takes of the device's memory, at most.
  static std::size_t bytes_for(std::array<int, 2> size_px);

  /// Visits the frames from `begin` to `end` - 1, in batches that are valid for the work that `visit` queues.
  /// `usable` has a flag for each frame of the sweep: frames without it are skipped, and those that turn out
  /// missing or damaged lose it.
  void for_each_batch(int begin, int end, std::vector<char>& usable, ReadAhead ahead,
                      const std::function<void(const FrameBatch&)>& visit);

 private:
  /// Frames that are uploaded together.
  struct Group {
    int begin = 0;
    std::vector<UploadedFrame> frames;
    std::vector<DeviceArray<std::uint8_t>> memory;
    std::unique_ptr<BackgroundTask> upload;  ///< last, so that it ends before the rest goes
  };

  void start_upload(Group& group, int begin, int end, const std::vector<char>& usable);
  UploadedFrame upload(int frame, DeviceArray<std::uint8_t>& memory);
  void send(std::span<const std::byte> first, std::span<const std::byte> second,
            DeviceArray<std::uint8_t>& memory);
  void decode(const Group& group, std::vector<char>& usable,
              const std::function<void(const FrameBatch&)>& visit);

  const FrameReader& reader_;
  Device& device_;
  int first_number_;
  std::size_t pixel_count_;
  DeviceArray<PixelRun> mask_;
  DeviceArray<std::int32_t> pixels_;
  std::mutex staging_lock_;
  std::vector<PinnedArray<std::byte>> free_staging_;
  std::array<Group, 2> groups_;
  std::size_t next_group_ = 0;
};

}  // namespace harker
