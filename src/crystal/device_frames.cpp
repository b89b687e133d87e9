#include "crystal/device_frames.hpp"

#include <algorithm>

#include "codecs/pieces.hpp"
#include "codecs/pixel_stream.hpp"
#include "compute/parallel.hpp"

namespace harker {
namespace {

// Enough to fill a card, and a share of the smallest one's memory.
constexpr std::size_t decoded_bytes = std::size_t{320} << 20;
constexpr std::size_t most_frames_in_batch = 32;
constexpr std::size_t batches_in_group = 16;

std::size_t stride_of(std::size_t pixel_count) { return (pixel_count + decode_slack) / 32 * 32 + 32; }

int batch_size(std::size_t pixel_count) {
  return static_cast<int>(
      std::clamp<std::size_t>(decoded_bytes / sizeof(std::int32_t) / pixel_count, 1, most_frames_in_batch));
}

/// In pieces that one team sets quickly.
std::vector<PixelRun> short_runs(const PixelMask& mask, std::size_t pixel_count) {
  constexpr std::size_t longest = 1024;
  std::vector<PixelRun> runs;
  for (const PixelMask::Run& run : mask.runs())
    for (std::size_t at = run.begin, end = std::min(run.end, pixel_count); at < end; at += longest)
      runs.push_back(
          {static_cast<std::uint32_t>(at), static_cast<std::uint32_t>(std::min(longest, end - at))});
  return runs;
}

}  // namespace

DeviceFrames::DeviceFrames(const FrameReader& reader, int first_number)
    : reader_(reader),
      device_(*reader.device),
      first_number_(first_number),
      pixel_count_(std::size_t{1} * reader.size_px[0] * reader.size_px[1]),
      mask_(device_, short_runs(reader.mask, pixel_count_)),
      pixels_(device_) {}

std::size_t DeviceFrames::bytes_for(std::array<int, 2> size_px) {
  const std::size_t pixel_count = std::size_t{1} * size_px[0] * size_px[1];
  // Two groups are on the device at once, and their frames are taken to shrink to a byte a pixel.
  return batch_size(pixel_count) * pixel_count * (sizeof(std::int32_t) + 2 * batches_in_group);
}

/// Through pinned memory, which the threads share.
void DeviceFrames::send(std::span<const std::byte> first, std::span<const std::byte> second,
                        DeviceArray<std::uint8_t>& memory) {
  // Pinned memory is slow to allocate, so a frame goes through a little of it in turns.
  constexpr std::size_t staging_bytes = std::size_t{1} << 20;
  PinnedArray<std::byte> staging(device_);
  if (const std::scoped_lock lock(staging_lock_); !free_staging_.empty()) {
    staging = std::move(free_staging_.back());
    free_staging_.pop_back();
  }
  staging.resize(staging_bytes);
  memory.resize(first.size() + second.size());
  std::uint8_t* to = memory.data();
  for (std::span<const std::byte> rest : {first, second})
    while (!rest.empty()) {
      const std::size_t size = std::min(rest.size(), staging_bytes);
      std::copy_n(rest.data(), size, staging.data());
      device_.copy(to, staging.data(), size);
      device_.wait();
      to += size;
      rest = rest.subspan(size);
    }
  const std::scoped_lock lock(staging_lock_);
  free_staging_.push_back(std::move(staging));
}

UploadedFrame DeviceFrames::upload(int frame, DeviceArray<std::uint8_t>& memory) {
  thread_local std::string storage;
  try {
    const std::optional<EncodedPixels> encoded = reader_.source->read(first_number_ + frame, storage);
    if (!encoded) return {};
    if (const std::optional<Pieces> pieces = find_pieces(*encoded, pixel_count_)) {
      const auto starts = std::as_bytes(std::span(pieces->starts));
      send(starts, std::as_bytes(std::span(encoded->bytes)), memory);
      return {encoded->codec,
              encoded->type,
              memory.data() + starts.size(),
              reinterpret_cast<const std::uint32_t*>(memory.data()),
              static_cast<std::uint32_t>(pieces->starts.size() - 1),
              pieces->pixels_each};
    }
    const std::vector<std::int32_t> pixels = decode_pixels(*encoded, pixel_count_);
    send(std::as_bytes(std::span(pixels)), {}, memory);
    return {.bytes = memory.data()};
  } catch (const DamagedPixels&) {
    return {};
  }
}

void DeviceFrames::start_upload(Group& group, int begin, int end, const std::vector<char>& usable) {
  group.upload.reset();
  group.begin = begin;
  group.frames.assign(end - begin, {});
  while (group.memory.size() < group.frames.size()) group.memory.emplace_back(device_);
  group.upload = std::make_unique<BackgroundTask>(
      [this, &group, wanted = std::vector(usable.begin() + begin, usable.begin() + end)] {
        parallel_for(wanted.size(), [&](std::size_t i) {
          if (wanted[i] != 0) group.frames[i] = upload(group.begin + static_cast<int>(i), group.memory[i]);
        });
      });
}

void DeviceFrames::decode(const Group& group, std::vector<char>& usable,
                          const std::function<void(const FrameBatch&)>& visit) {
  const std::size_t stride = stride_of(pixel_count_);
  const std::size_t size = std::min<std::size_t>(batch_size(pixel_count_), group.frames.size());
  pixels_.resize(size * stride);
  DeviceArray<std::uint32_t> lost(device_, group.frames.size());
  lost.set_to_zero();
  for (std::size_t first = 0; first < group.frames.size(); first += size) {
    const auto frames = std::span(group.frames).subspan(first, std::min(size, group.frames.size() - first));
    const DecodedFrames decoded{pixels_.data(), pixel_count_, stride, lost.data() + first};
    decode_frames(device_, frames, decoded);
    mask_frames(device_, mask_.span(), decoded, frames.size());
    visit({group.begin + static_cast<int>(first), static_cast<int>(frames.size()), reader_.size_px[0],
           reader_.size_px[1], decoded.pixels, stride, decoded.lost});
  }
  std::ranges::transform(lost.download(), &usable[group.begin], [](std::uint32_t flag) { return flag == 0; });
}

void DeviceFrames::for_each_batch(int begin, int end, std::vector<char>& usable, ReadAhead ahead,
                                  const std::function<void(const FrameBatch&)>& visit) {
  const int group_size = std::min(end - begin, batch_size(pixel_count_) * static_cast<int>(batches_in_group));
  // The next request is taken to be as long as this one.
  const int next_end =
      ahead == ReadAhead::Yes ? std::min(end + group_size, static_cast<int>(usable.size())) : end;
  for (int first = begin; first < end; first += group_size) {
    const int last = std::min(first + group_size, end);
    Group& group = groups_[next_group_];
    next_group_ = 1 - next_group_;
    if (group.begin != first || std::ssize(group.frames) != last - first)
      start_upload(group, first, last, usable);
    group.upload->finish();
    if (last < next_end)
      start_upload(groups_[next_group_], last, last < end ? std::min(last + group_size, end) : next_end,
                   usable);
    decode(group, usable, visit);
  }
}

}  // namespace harker
