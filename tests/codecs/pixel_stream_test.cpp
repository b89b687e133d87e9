#include "codecs/pixel_stream.hpp"

#include <random>

#include "codecs/byte_offset.hpp"
#include "support/plain_encoders.hpp"
#include "support/simd_targets.hpp"

namespace harker {
namespace {

using namespace std::string_view_literals;
using Pixels = std::vector<std::int32_t>;

/// In pieces, as frames are; every invalid pixel becomes -1.
Pixels decode(const EncodedPixels& encoded, std::size_t count) {
  PixelStream stream(encoded, count);
  Pixels pixels(count + stream.overshoot());
  for (std::size_t done = 0; done < count;)
    done += stream.read(&pixels[done], std::min<std::size_t>(1000, count - done));
  pixels.resize(count);
  for (std::int32_t& pixel : pixels) pixel = std::max(pixel, -1);
  return pixels;
}

TEST(Bitshuffle, EveryWidthDecodesAsThePlainEncoderWroteIt) {
  constexpr std::size_t count = 3 * 2048 + 8 * 37 + 5;  // whole blocks, a short one, and a raw tail
  for (const PixelType type : {PixelType{1, false}, {2, false}, {2, true}, {4, false}, {4, true}}) {
    std::mt19937 random(type.bytes);
    const std::uint32_t all_ones = ~0U >> (32 - 8 * type.bytes);
    std::vector<std::uint32_t> stored(count);
    Pixels expected(count);
    for (std::size_t i = 0; i < count; ++i) {
      stored[i] = i % 701 == 0 ? random() & all_ones / 2 : random() % 120;
      expected[i] = static_cast<std::int32_t>(stored[i]);
      if (i % 1531 == 7 || i == count - 2) stored[i] = all_ones, expected[i] = -1;
    }
    for (const Codec codec : {Codec::BitshuffleLz4, Codec::BitshuffleZstd}) {
      const std::string chunk = testing::bitshuffle_lz4(stored, type.bytes, 2048, codec);
      testing::for_each_simd_target(
          [&] { EXPECT_EQ(decode({codec, type, chunk}, count), expected) << type.bytes; });
    }
  }
}

TEST(Bitshuffle, AChunkThatIsCutShortOrOfAnotherSizeIsDamaged) {
  for (const Codec codec : {Codec::BitshuffleLz4, Codec::BitshuffleZstd}) {
    const std::string chunk = testing::bitshuffle_lz4(std::vector<std::uint32_t>(5003, 3), 2, 1024, codec);
    for (std::size_t size = 0; size < chunk.size(); ++size)
      EXPECT_THROW(decode({codec, {2, false}, std::string_view(chunk).substr(0, size)}, 5003), DamagedPixels);
    EXPECT_THROW(decode({codec, {2, false}, chunk}, 5000), DamagedPixels);
  }
}

TEST(Bitshuffle, ALiftKeepsSmallNegativeValuesAndNotTheMarkOfABadPixel) {
  for (const int bytes : {2, 4}) {
    const std::int32_t highest = bytes == 2 ? INT16_MAX : INT32_MAX;
    std::vector<std::uint32_t> stored;
    for (const std::int32_t value :
         {0, -1, -2, -20, -21, -highest - 1, 300, highest, -3})  // the last is in the raw tail
      stored.push_back(value);
    const std::string chunk = testing::bitshuffle_lz4(stored, bytes, 8);
    testing::for_each_simd_target([&] {
      EXPECT_EQ(decode({Codec::BitshuffleLz4, {bytes, true, 20}, chunk}, 9),
                (Pixels{20, 19, 18, 0, -1, -1, 320, bytes == 2 ? highest + 20 : highest, 17}));
    });
  }
}

TEST(ByteOffset, EscapesWidenToSixteenThirtyTwoAndSixtyFourBits) {
  constexpr std::string_view bytes =
      "\x05\xfe"
      "\x80\xe8\x03"
      "\x80\x00\x80\xa0\x86\x01\x00"
      "\x80\x00\x80\x00\x00\x00\x80\x01\x00\x00\x00\x00\x00\x00\x00"sv;
  EXPECT_EQ(decode({Codec::ByteOffset, {}, bytes}, 5), (Pixels{5, 3, 1003, 101003, 101004}));
  EXPECT_THROW(decode({Codec::ByteOffset, {}, bytes.substr(0, bytes.size() - 1)}, 5), DamagedPixels);
}

TEST(ByteOffset, LongRunsDecodeAlikeOnEveryInstructionSet) {
  std::mt19937 random(1);
  Pixels pixels(20'011);
  for (std::int32_t& pixel : pixels)
    pixel = static_cast<std::int32_t>(random() % 97 == 0 ? random() % 1'000'000 : random() % 128) - 1;
  const std::string bytes = encode_byte_offset(pixels);
  testing::for_each_simd_target(
      [&] { EXPECT_EQ(decode({Codec::ByteOffset, {}, bytes}, pixels.size()), pixels); });
}

TEST(Ccd, ZeroIsInvalidAndFullScaleIsACountInEitherByteOrder) {
  EXPECT_EQ(decode({Codec::CcdBigEndian, {2, false}, "\x01\x02\x00\x00\xff\xff"sv}, 3),
            (Pixels{258, -1, 65535}));
  EXPECT_EQ(decode({Codec::CcdLittleEndian, {2, false}, "\x01\x02"sv}, 1), Pixels{513});
}

}  // namespace
}  // namespace harker
