#include "formats/file_bytes.hpp"

#include <bzlib.h>
#include <fmt/format.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <memory>

#include "base/errors.hpp"

namespace harker {
namespace {

namespace fs = std::filesystem;

/// Collects what `read_some(buffer, size)` yields; it returns 0 at the end and a negative number on damage.
template <typename ReadSome>
std::string drain(const fs::path& path, std::size_t count, const ReadSome& read_some) {
  constexpr std::size_t step = 1 << 20;
  std::string bytes;
  while (bytes.size() < count) {
    const std::size_t filled = bytes.size();
    bytes.resize(std::min(count, filled + step));
    const int got = read_some(&bytes[filled], static_cast<int>(bytes.size() - filled));
    if (got < 0) throw InputError(path, "the compressed data are damaged or cut short; copy the file again");
    bytes.resize(filled + got);
    if (got == 0) break;
  }
  return bytes;
}

std::string gunzip(const fs::path& path, std::size_t count) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  return drain(path, count, [&](char* buffer, int size) {
    const int got = gzread(file.get(), buffer, size);
    int status = Z_OK;
    gzerror(file.get(), &status);
    return status == Z_OK ? got : -1;
  });
}

std::string bunzip(const fs::path& path, std::size_t count) {
  const std::unique_ptr<void, void (*)(void*)> file(BZ2_bzopen(path.c_str(), "rb"), BZ2_bzclose);
  return drain(path, count, [&](char* buffer, int size) { return BZ2_bzread(file.get(), buffer, size); });
}

void check_size(const fs::path& path, std::size_t size) {
  if (size > max_file_bytes)
    throw InputError(path, fmt::format("it holds more than {} GB, which is the limit", max_file_bytes >> 30));
}

void read_up_to(const fs::path& path, std::size_t count, std::string& bytes) {
  std::ifstream file(path, std::ios::binary);
  if (!file)
    throw InputError(path, fmt::format("cannot be opened ({}); check the path", std::strerror(errno)));
  if (!fs::is_regular_file(path)) throw InputError(path, "it is not a file; name the file itself");

  std::string magic(3, '\0');
  file.read(magic.data(), 3);
  if (magic.starts_with("\x1f\x8b")) {
    bytes = gunzip(path, count);
  } else if (magic == "BZh") {
    bytes = bunzip(path, count);
  } else {
    const std::size_t size = std::min<std::size_t>(count, fs::file_size(path));
    check_size(path, size);
    bytes.resize(size);
    file.clear();
    if (!file.seekg(0).read(bytes.data(), static_cast<std::streamsize>(size)))
      throw InputError(path, "reading failed part of the way through; check the disk or the mount");
  }
  if (bytes.empty()) throw InputError(path, "the file is empty; check that it was written or copied whole");
  check_size(path, bytes.size());
}

}  // namespace

void read_file_into(const fs::path& path, std::string& bytes) { read_up_to(path, max_file_bytes + 1, bytes); }

std::string read_file(const fs::path& path) { return read_file_start(path, max_file_bytes + 1); }

std::string read_file_start(const fs::path& path, std::size_t count) {
  std::string bytes;
  read_up_to(path, count, bytes);
  return bytes;
}

}  // namespace harker
