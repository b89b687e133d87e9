#include "formats/reflections/mtz_writer.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include <utility>
#include "compute/bulk.hpp"

namespace harker {
namespace {

constexpr std::size_t record_bytes = 80;  // of the file's opening, and of each line of its header

/// A new file, to any part of which threads may write at once.
class SharedFile {
 public:
  explicit SharedFile(const std::filesystem::path& path)
      : descriptor_(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
    check(descriptor_);
  }
  SharedFile(const SharedFile&) = delete;
  SharedFile& operator=(const SharedFile&) = delete;
  ~SharedFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  /// Writing into space that is set aside is quicker. Where that cannot be done, the writes will tell why.
  void reserve([[maybe_unused]] std::size_t bytes) const {
#ifdef __linux__
    static_cast<void>(fallocate(descriptor_, 0, 0, static_cast<off_t>(bytes)));
#endif
  }

  void write(std::size_t offset, std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
      if (written < 0 && errno == EINTR) continue;
      check(written);
      offset += written;
      bytes = bytes.subspan(written);
    }
  }

  /// A network file system may report a full disk only now.
  void finish() { check(close(std::exchange(descriptor_, -1))); }

 private:
  static void check(long result) {
    if (result < 0) throw std::system_error(errno, std::generic_category());
  }

  int descriptor_;
};

/// What the header says of the rows.
struct Extents {
  std::vector<Extent<float>> columns;
  Extent<double> s2;

  void add(std::span<const float> rows, const gemmi::UnitCell& cell) {
    const std::size_t width = columns.size();
    for (std::size_t column = 0; column < width; ++column) {
      Extent<float> extent;
      for (std::size_t at = column; at < rows.size(); at += width) extent.add(rows[at]);
      columns[column] += extent;
    }
    for (std::size_t at = 0; at < rows.size(); at += width)
      if (at == 0 || !std::equal(&rows[at], &rows[at + 3], &rows[at - width]))
        s2.add(cell.calculate_1_d2_double(rows[at], rows[at + 1], rows[at + 2]));
  }

  Extents& operator+=(const Extents& other) {
    for (std::size_t column = 0; column < columns.size(); ++column) columns[column] += other.columns[column];
    s2 += other.s2;
    return *this;
  }
};

void replace_record(std::string& header, const std::string& record) {
  std::size_t at = 0;
  while (header.compare(at, 4, record, 0, 4) != 0) at += record_bytes;
  header.replace(at, record_bytes, fmt::format("{:<{}}", record, record_bytes));
}

/// The bytes before and after the rows. gemmi formats them for two rows that hold each column's extremes, and
/// what depends on the true rows is then put right.
std::array<std::string, 2> wrapping(gemmi::Mtz& mtz, std::size_t rows, const Extents& extents) {
  mtz.nreflections = 2;
  for (const Extent<float>& column : extents.columns) mtz.data.push_back(column.empty() ? NAN : column.low);
  for (const Extent<float>& column : extents.columns) mtz.data.push_back(column.empty() ? NAN : column.high);
  std::string bytes;
  mtz.write_to_string(bytes);
  std::string opening = bytes.substr(0, record_bytes);
  bytes.erase(0, record_bytes + mtz.data.size() * sizeof(float));
  replace_record(bytes, fmt::format("NCOL {:8} {:12} {:8}", mtz.columns.size(), rows, mtz.batches.size()));
  const Extent<double> s2 = extents.s2.empty() ? Extent<double>{0, 0} : extents.s2;
  replace_record(bytes, fmt::format("RESO {:<20.12f} {:<20.12f}", s2.low, s2.high));
  // The header's place, in words from 1: at byte 4 if 32 bits hold it, and otherwise at byte 12.
  const auto place = static_cast<std::int64_t>(record_bytes / sizeof(float) + rows * mtz.columns.size() + 1);
  const std::int32_t short_place = std::in_range<std::int32_t>(place) ? static_cast<std::int32_t>(place) : -1;
  std::memcpy(&opening[4], &short_place, sizeof short_place);
  if (short_place < 0) std::memcpy(&opening[12], &place, sizeof place);
  return {std::move(opening), std::move(bytes)};
}

}  // namespace

gemmi::Mtz empty_mtz(const gemmi::UnitCell& cell, const gemmi::SpaceGroup* group,
                     std::span<const double> wavelengths) {
  gemmi::Mtz mtz(true);
  mtz.title = "Harker " HARKER_VERSION;
  mtz.set_spacegroup(group);
  mtz.set_cell_for_all(cell);
  for (const double wavelength : wavelengths) {
    gemmi::Mtz::Dataset& dataset = mtz.add_dataset("harker");
    dataset.wavelength = wavelength;
    if (wavelengths.size() > 1) dataset.dataset_name = fmt::format("wavelength{}", dataset.id);
  }
  return mtz;
}

void write_mtz(const std::filesystem::path& path, gemmi::Mtz header, std::span<const std::size_t> first_rows,
               const RowFiller& fill) {
  const std::size_t width = header.columns.size();
  const auto offset_of = [&](std::size_t row) { return record_bytes + row * width * sizeof(float); };
  SharedFile file(path);
  file.reserve(offset_of(first_rows.back()));
  const Extents extents =
      parallel_sum(first_rows.size() - 1, 1, Extents{std::vector<Extent<float>>(width)},
                   [&](Extents& sum, std::size_t piece) {
                     Bulk<float> rows((first_rows[piece + 1] - first_rows[piece]) * width);
                     fill(piece, rows.data());
                     sum.add(rows, header.cell);
                     file.write(offset_of(first_rows[piece]), std::as_bytes(std::span(rows)));
                   });
  const auto [opening, closing] = wrapping(header, first_rows.back(), extents);
  file.write(0, std::as_bytes(std::span(opening)));
  file.write(offset_of(first_rows.back()), std::as_bytes(std::span(closing)));
  file.finish();
}

}  // namespace harker
