#include "crystal/device_frames.hpp"

#include <random>

#include "codecs/byte_offset.hpp"
#include "support/devices.hpp"
#include "support/plain_encoders.hpp"

namespace harker {
namespace {

DEVICE_TEST_SUITE(Decoding);

using Pixels = std::vector<std::int32_t>;

// Whole blocks, a short one, and a tail of three that bitshuffle leaves as it is.
constexpr std::array size_px{131, 97};
constexpr std::size_t pixel_count = std::size_t{1} * size_px[0] * size_px[1];

class StoredFrames : public FrameSource {
 public:
  struct Frame {
    Codec codec;
    PixelType type;
    std::string bytes;  ///< empty if it is missing
  };

  std::optional<EncodedPixels> read(int number, std::string& /*storage*/) const override {
    const Frame& frame = frames.at(number - 1);
    if (frame.bytes.empty()) return {};
    return EncodedPixels{frame.codec, frame.type, frame.bytes};
  }

  std::vector<Frame> frames;
};

/// A background that goes from sparse to busy, with a few spots and invalid pixels in its second half.
std::vector<std::uint32_t> stored_values(int bytes, unsigned seed) {
  std::mt19937 random(seed);
  const std::uint32_t all_ones = ~0U >> (32 - 8 * bytes);
  std::vector<std::uint32_t> values(pixel_count);
  for (std::size_t i = 0; i < pixel_count; ++i) {
    values[i] = std::poisson_distribution(1e-3 + 3e-4 * static_cast<double>(i))(random);
    if (i > pixel_count / 2 && random() % 300 == 0)
      values[i] = random() % 2 == 0 ? all_ones : random() & all_ones;
  }
  // Repeats at every small distance, which LZ4 stores as matches that overlap themselves.
  for (std::size_t i = 0; i < 4096; ++i) values[i] += i / 8 % (seed % 5 + 1) == 0 ? 64 : 0;
  return values;
}

/// Each frame as the CPU gives it, or else as the device does; empty if it is lost.
std::vector<Pixels> decode_all(const FrameReader& reader, int count, int frames_per_request = 0) {
  std::vector<Pixels> frames(count);
  std::vector<char> usable(count, 1);
  if (reader.device == nullptr) {
    for (int i = 0; i < count; ++i)
      usable[i] = static_cast<char>(reader.for_each_band(i + 1, [&](const Band& band) {
        frames[i].insert(frames[i].end(), band.pixels, band.pixels + band.rows * band.width);
      }));
  } else {
    DeviceFrames on_device(reader, 1);
    const auto fetch = [&](const FrameBatch& batch) {
      for (int i = 0; i < batch.count; ++i) {
        frames[batch.first + i].resize(pixel_count);
        reader.device->copy(frames[batch.first + i].data(), batch.frame(i),
                            pixel_count * sizeof(std::int32_t));
      }
      reader.device->wait();
    };
    for (int first = 0; first < count; first += frames_per_request)
      on_device.for_each_batch(first, std::min(first + frames_per_request, count), usable,
                               DeviceFrames::ReadAhead::Yes, fetch);
  }
  for (int i = 0; i < count; ++i)
    if (usable[i] == 0) frames[i].clear();
  return frames;
}

TEST_P(Decoding, EveryCodecAndWidthGivesThePixelsOfTheCpu) {
  StoredFrames source;
  for (const PixelType type :
       {PixelType{1, false}, {2, false}, {2, true}, {2, true, 100}, {4, false}, {4, true}}) {
    const std::vector<std::uint32_t> values = stored_values(type.bytes, source.frames.size());
    for (const int block_bytes : {8192, 96, 16384})
      source.frames.push_back({Codec::BitshuffleLz4, type,
                               testing::bitshuffle_lz4(values, type.bytes, block_bytes / type.bytes)});
  }
  const std::vector<std::uint32_t> values = stored_values(4, 1);
  source.frames.push_back({Codec::ByteOffset, {}, encode_byte_offset(Pixels(values.begin(), values.end()))});
  source.frames.push_back({Codec::Raw, {}, {reinterpret_cast<const char*>(values.data()), 4 * pixel_count}});
  FrameReader reader{&source, size_px};
  reader.mask.add({{5, 6}, {3000, 5500}, {pixel_count - 1, pixel_count}});
  const auto count = static_cast<int>(source.frames.size());
  const std::vector<Pixels> expected = decode_all(reader, count);
  reader.device = device.get();
  const std::vector<Pixels> decoded = decode_all(reader, count, 7);
  for (int i = 0; i < count; ++i) {
    ASSERT_EQ(expected[i].size(), pixel_count) << i;
    EXPECT_TRUE(decoded[i] == expected[i]) << i;
  }
}

TEST_P(Decoding, DamagedAndMissingFramesAreLostAndTheOthersAreNot) {
  const std::vector<std::uint32_t> values = stored_values(2, 3);
  const std::string shuffled = testing::bitshuffle_lz4(values, 2, 4096);
  const std::string steps = encode_byte_offset(Pixels(values.begin(), values.end()));
  StoredFrames source;
  source.frames = {{Codec::BitshuffleLz4, {2, false}, ""},
                   {Codec::BitshuffleLz4, {2, false}, shuffled.substr(0, shuffled.size() - 1)},
                   {Codec::ByteOffset, {}, steps.substr(0, steps.size() - 1)},
                   {Codec::ByteOffset, {}, steps}};
  std::mt19937 random(1);
  for (int i = 0; i < 70; ++i) {
    source.frames.push_back({Codec::BitshuffleLz4, {2, false}, shuffled});
    source.frames.back().bytes[random() % 600] = static_cast<char>(1 + random() % 255);
  }
  FrameReader reader{&source, size_px};
  const auto count = static_cast<int>(source.frames.size());
  const std::vector<Pixels> expected = decode_all(reader, count);
  EXPECT_GT(std::ranges::count(expected, Pixels()), 5);
  EXPECT_LT(std::ranges::count(expected, Pixels()), count - 10);
  reader.device = device.get();
  const std::vector<Pixels> decoded = decode_all(reader, count, count);
  for (int i = 0; i < count; ++i) EXPECT_TRUE(decoded[i] == expected[i]) << i;
}

}  // namespace
}  // namespace harker
