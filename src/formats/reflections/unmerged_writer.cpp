#include "formats/reflections/unmerged_writer.hpp"

#include <algorithm>

#include "crystal/wavelengths.hpp"
#include "formats/reflections/batch_headers.hpp"
#include "formats/reflections/mtz_writer.hpp"

namespace harker {
namespace {

struct ValueColumn {
  const char* label;
  char type;
  float Observation::* member;
};

constexpr auto value_columns = std::to_array<ValueColumn>({
    {"I", 'J', &Observation::intensity},
    {"SIGI", 'Q', &Observation::sigma},
    {"FRACTIONCALC", 'R', &Observation::fraction},
    {"XDET", 'R', &Observation::x_px},
    {"YDET", 'R', &Observation::y_px},
    {"ROT", 'R', &Observation::rotation_deg},
    {"LP", 'R', &Observation::lp},
});

std::vector<gemmi::Mtz::Batch> batch_headers(const UnmergedData& data, const Wavelengths& wavelengths) {
  constexpr int block = 1000;
  std::vector<gemmi::Mtz::Batch> headers;
  int offset = 0, previous = 0;
  for (Batch batch : data.batches) {
    if (batch.number + offset <= previous) offset = (previous - batch.number + block) / block * block;
    previous = batch.number += offset;
    headers.push_back(to_batch_header(batch, data.cell));
    headers.back().set_dataset_id(1 + wavelengths.of_batch[headers.size() - 1]);
  }
  return headers;
}

}  // namespace

void write_unmerged_mtz(const std::filesystem::path& path, const GroupedData& grouped) {
  constexpr std::size_t rows_per_piece = 8192;  // stay in the cache until they are written
  const UnmergedData& data = grouped.data;
  const Wavelengths wavelengths = wavelengths_of(data.batches);
  gemmi::Mtz mtz = empty_mtz(data.cell, data.group, wavelengths.values);
  mtz.sort_order = {1, 2, 3, 4, 5};
  mtz.batches = batch_headers(data, wavelengths);
  std::vector<float> numbers(mtz.batches.size());
  std::ranges::transform(mtz.batches, numbers.begin(), &gemmi::Mtz::Batch::number);
  mtz.add_column("M/ISYM", 'Y', 1, -1, false);
  mtz.add_column("BATCH", 'B', 1, -1, false);
  std::vector<float Observation::*> members;
  for (const ValueColumn& column : value_columns) {
    if (std::ranges::all_of(data.observations, [](float value) { return std::isnan(value); }, column.member))
      continue;
    mtz.add_column(column.label, column.type, 1, -1, false);
    members.push_back(column.member);
  }
  const std::size_t step = 1 + rows_per_piece * grouped.uniques.size() / (data.observations.size() + 1);
  std::vector<std::size_t> first_rows;
  for (std::size_t u = 0; u < grouped.uniques.size(); u += step)
    first_rows.push_back(grouped.uniques[u].first);
  first_rows.push_back(data.observations.size());
  write_mtz(path, std::move(mtz), first_rows, [&](std::size_t piece, float* out) {
    std::vector<std::uint64_t> rows;  // ISYM, batch and place in the reflection's run, in that order
    constexpr int bits = 28;
    for (std::size_t u = piece * step; u < std::min((piece + 1) * step, grouped.uniques.size()); ++u) {
      const Unique& unique = grouped.uniques[u];
      const std::span<const Observation> observations = unique.of(data.observations);
      rows.clear();
      for (std::uint32_t i = 0; i < unique.count; ++i)
        rows.push_back((std::uint64_t{grouped.members[unique.first + i].isym} << bits | observations[i].batch)
                           << bits |
                       i);
      std::ranges::sort(rows);
      for (const std::uint64_t row : rows) {
        const Observation& observation = observations[row % (1 << bits)];
        for (const int index : unique.hkl) *out++ = static_cast<float>(index);
        *out++ = static_cast<float>(row >> 2 * bits);
        *out++ = numbers[observation.batch];
        for (const auto member : members) *out++ = observation.*member;
      }
    }
  });
}

}  // namespace harker
